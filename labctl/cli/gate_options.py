"""The flags of the gate: `--max-cost` and `--metric`."""

from typing import TYPE_CHECKING, Annotated

import typer

from labctl.errors import InputError

if TYPE_CHECKING:
    from labctl.analysis.gate import Limit

_HELP = "Exit with 3 if {} is surely above this, or with 5 if the results can't tell."

MaxCost = Annotated[str | None, typer.Option("--max-cost", metavar="PERCENT", help=_HELP.format("a headline cost"))]
MaxLoss = Annotated[
    str | None, typer.Option("--max-cost", metavar="PERCENT", help=_HELP.format("a loss of performance"))
]
Metric = Annotated[
    str | None,
    typer.Option("--metric", metavar="NAME", help="With --max-cost: judge this metric in place of the headline."),
]


def parse_limit(max_cost: str | None, metric: str | None) -> "Limit | None":
    """Return the limit for a percentage such as `5` or `2.5%`, or None if the gate is not asked for."""
    if max_cost is None:
        if metric is not None:
            raise InputError("--metric chooses what --max-cost judges; give --max-cost too")
        return None
    from labctl.analysis.gate import Limit
    from labctl.operations.request import parse_percent

    percent = parse_percent(max_cost)
    if not 0 <= percent <= 100:
        raise InputError(f"--max-cost must be a percentage from 0 to 100, not {max_cost!r}")
    if metric is not None and not metric.strip():
        raise InputError("--metric is empty; give a metric's name, such as latency_p99_us")
    return Limit(percent / 100, metric and metric.strip())
