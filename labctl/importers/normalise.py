"""Making the runs of a case agree, from whichever files they came: one unit, one direction, one headline."""

from collections.abc import Sequence
from dataclasses import replace

from labctl.errors import InputError
from labctl.importers import metrics
from labctl.importers.records import ImportedRun
from labctl.model.results import Better, Metric, Run


def normalise_runs(entries: Sequence[ImportedRun], earlier: Sequence[Run]) -> list[ImportedRun]:
    """`earlier` are the runs that the experiment has already, which set the pattern."""
    names: dict[tuple[str, ...], str] = {}
    runs = [_in_first_units(run, names) for run in (*earlier, *(it.run for it in entries))]
    _require_one_direction(runs)
    headlines: dict[tuple[str, str], str] = {}
    for run in sorted(runs, key=lambda it: not it.headline):
        if run.metrics:
            headlines.setdefault((run.host, run.case), run.headline or next(iter(run.metrics)))
    return [
        replace(entry, run=replace(run, headline=headlines.get((run.host, run.case), "")))
        for entry, run in zip(entries, runs[len(earlier) :], strict=True)
    ]


def _in_first_units(run: Run, names: dict[tuple[str, ...], str]) -> Run:
    """`latency_ms` becomes `latency_us` where that is how the case first gave it."""
    found, headline = {}, run.headline
    for name, metric in run.metrics.items():
        stem, unit = metrics.split_unit(name)
        first = names.setdefault((run.host, run.case, stem), name) if unit else name
        if unit and first not in run.metrics and first not in found:
            factor = metrics.SECONDS[unit] / metrics.SECONDS[metrics.split_unit(first)[1] or unit]
            found[first] = Metric(float(f"{metric.value * factor:.15g}"), metric.better)
            headline = first if name == headline else headline
        else:
            found[name] = metric
    return replace(run, metrics=found, headline=headline)


def _require_one_direction(runs: Sequence[Run]) -> None:
    first: dict[tuple[str, str, str], Better] = {}
    for run in runs:
        for name, metric in run.metrics.items():
            if first.setdefault((run.host, run.case, name), metric.better) != metric.better:
                raise InputError(
                    f"{name} in {run.case} is given as both higher and lower is better; "
                    "make the column `better` say the same in each of its rows"
                )
