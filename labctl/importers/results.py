"""Making a run from the results that a benchmark program printed."""

from collections.abc import Mapping, Sequence

from labctl.importers.log import Line
from labctl.importers.metrics import convert_time
from labctl.importers.records import UNKNOWN_HOST, ImportedRun
from labctl.model.results import Metric, Run, Sample

NUMBER = r"\d{1,18}(?:\.\d{1,30})?"
"""A regular expression for a number as programs print it."""


def program_run(
    program: str,
    params: Mapping[str, object],
    metrics: Mapping[str, Metric],
    lines: Sequence[Line] = (),
    *,
    samples: Sequence[Sample] = (),
    warnings: Sequence[str] = (),
) -> ImportedRun:
    """Return a run whose headline is its first metric. The program and the known parameters name its case."""
    known = {name: _typed(value) for name, value in sorted(params.items()) if value}
    run = Run(
        host=UNKNOWN_HOST,
        case=" ".join([program, *(f"{name}={value}" for name, value in known.items())]),
        profile="",
        round=None,
        metrics=metrics,
        headline=next(iter(metrics)),
        warnings=tuple(warnings),
        params=known,
    )
    return ImportedRun(run, samples=tuple(samples), output=raw_output(lines))


def raw_output(lines: Sequence[Line]) -> str:
    """Return lines as they stand in the file."""
    return "\n".join(line.raw for line in lines)


def latency(statistic: str, value: str | None, unit: str = "ms") -> dict[str, Metric]:
    """Return the metric for `mean` or a percentile such as `99.9`. A latency that was printed as zero is unknown."""
    if not value or not float(value):
        return {}
    name = statistic if statistic == "mean" else "p" + f"{float(statistic):g}".replace(".", "")
    return {f"latency_{name}_us": Metric(convert_time(float(value), unit, "us"), "lower")}


def _typed(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 18 else value
