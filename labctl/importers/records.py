"""What each import format is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from labctl.model.experiment import DEFAULT_RISK
from labctl.model.results import Better, Run, Sample, Status

DecimalSign = Literal["point", "comma"]

NOTHING: Mapping[str, Any] = {}
"""One empty mapping for all runs, since a large import can't afford several for each."""

UNKNOWN_HOST = "imported"
"""The name of the host, where neither the file nor the user gives one."""


@dataclass(frozen=True)
class ImportOptions:
    """The flags of `labctl import`, which supply what the files don't say."""

    profiles: tuple[str, ...] = ()
    host: str | None = None
    case: str | None = None
    name: str | None = None
    baseline: str | None = None
    decimal: DecimalSign | None = None
    better: Better | None = None


@dataclass(frozen=True)
class SourceExperiment:
    """The experiment that a run came from, as far as its file says. The label and the start time identify it."""

    label: str = ""
    started: float | None = None
    name: str = field(default="", compare=False)
    baseline: str = field(default="", compare=False)
    margin: float | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ImportedRun:
    """One run from a file, with what the file says about its host. The profile is empty if the file names none."""

    run: Run
    experiment: SourceExperiment = SourceExperiment()
    host_status: Status = "done"
    facts: Mapping[str, Any] = field(default_factory=lambda: NOTHING)
    samples: tuple[Sample, ...] = ()
    output: str = ""
    requested_toggles: Mapping[str, str] = field(default_factory=lambda: NOTHING)
    """The profile's toggles, with those that the host did not support."""
    risk: float = DEFAULT_RISK
    period: str = ""
    """`1st` or `2nd`, if the file compares two profiles without naming them."""


@dataclass(frozen=True)
class ParsedFile:
    """The runs in one file, and warnings about how it was read."""

    runs: list[ImportedRun]
    warnings: list[str] = field(default_factory=list)
