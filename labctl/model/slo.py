"""A latency target, and the steps of a search for the highest rate that meets it.

The keys that `to_json` writes are stored in a run's parameters. Add to them, and never rename one.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from labctl.model.results import Run
from labctl.units import format_short_time, parse_short_time

STEPS_PARAM = "slo_steps"
"""The name of the parameter in which a run holds its steps."""

_STATISTICS = ("mean", "p50", "p95", "p99")


@dataclass(frozen=True)
class LatencyTarget:
    """A limit on one statistic of the latency, such as `p99 < 2ms`."""

    statistic: str
    limit_ns: int

    @classmethod
    def parse(cls, value: object) -> Self:
        """Read a target. Raise ValueError, with advice, for anything else."""
        match = re.fullmatch(r"(\w+)\s*(?:<=?|≤)\s*(.+)", str(value).strip().lower())
        if not match:
            raise ValueError(f'{value!r} is not a latency target; write it like "p99 < 2ms"')
        if match[1] not in _STATISTICS:
            raise ValueError(f"{value!r} limits {match[1]}; choose from {', '.join(_STATISTICS)}")
        limit_ns = parse_short_time(match[2])
        if not limit_ns:
            raise ValueError(f"{value!r} can't be met; raise the limit above zero")
        return cls(match[1], limit_ns)

    def __str__(self) -> str:
        return f"{self.statistic} < {format_short_time(self.limit_ns)}"

    @property
    def metric(self) -> str:
        """The name of the metric that it limits."""
        return f"latency_{self.statistic}_us"

    @property
    def limit_us(self) -> float:
        """The limit in the metric's unit."""
        return self.limit_ns / 1000


@dataclass(frozen=True)
class SearchStep:
    """One load that a search tried."""

    rate_per_s: int | None
    """The rate that was asked for. None for the first step, which measures the peak."""
    achieved_per_s: float
    latency_us: float | None
    """The target's statistic. None if no operation was timed."""
    met: bool
    """Whether the step kept up with its rate and met the target."""

    def to_json(self) -> dict[str, Any]:
        """Return the step as a run's parameters hold it."""
        return {
            "rate_per_s": self.rate_per_s,
            "achieved_per_s": self.achieved_per_s,
            "latency_us": self.latency_us,
            "met": self.met,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        rate, latency_us = data["rate_per_s"], data["latency_us"]
        return cls(
            rate_per_s=None if rate is None else int(rate),
            achieved_per_s=float(data["achieved_per_s"]),
            latency_us=None if latency_us is None else float(latency_us),
            met=bool(data["met"]),
        )


def stored_search(run: Run) -> tuple[LatencyTarget, list[SearchStep]] | None:
    """Return a run's target and steps, or None if it has none. An imported run's parameters can hold anything."""
    try:
        steps = run.params[STEPS_PARAM]
        if isinstance(steps, str):  # an export holds a list as JSON text, and an import keeps that
            steps = json.loads(steps)
        return LatencyTarget.parse(run.params["slo"]), [SearchStep.from_json(step) for step in steps]
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
