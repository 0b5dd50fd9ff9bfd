"""Giving all runs of a case the same units, directions and headline, whichever files they came from."""

from collections.abc import Sequence
from dataclasses import replace

from labctl.errors import InputError
from labctl.importers.metrics import convert_time, split_unit
from labctl.importers.records import ImportedRun
from labctl.model.results import Better, Metric, Run


def normalise_runs(imported_runs: list[ImportedRun], earlier: Sequence[Run]) -> None:
    """Give the imported runs the units and headline that their case had first. The list is changed, to save memory.

    `earlier` holds the runs that the experiment already has. Raise InputError if a metric has both directions.
    """
    first_names: dict[tuple[str, str, str], tuple[str, str]] = {}
    runs = [_convert_units(run, first_names) for run in earlier]
    for index, imported in enumerate(imported_runs):
        runs.append(_convert_units(imported.run, first_names))
        if runs[-1] is not imported.run:
            imported_runs[index] = replace(imported, run=runs[-1])
    _check_directions(runs)
    headlines = _headlines(runs)
    runs.clear()
    for index, imported in enumerate(imported_runs):
        headline = headlines.get((imported.run.host, imported.run.case), "")
        if headline != imported.run.headline:
            imported_runs[index] = replace(imported, run=replace(imported.run, headline=headline))


def _convert_units(run: Run, first_names: dict[tuple[str, str, str], tuple[str, str]]) -> Run:
    """Convert a run's times to the unit that its case used first, so that `latency_ms` may become `latency_us`.

    `first_names` maps a host, a case and a name without its unit to the first name and unit seen. It is updated.
    """
    metrics: dict[str, Metric] = {}
    headline = run.headline
    for name, metric in run.metrics.items():
        stem, unit = split_unit(name)
        if unit:
            first_name, first_unit = first_names.setdefault((run.host, run.case, stem), (name, unit))
            # A run that gives a metric in two units keeps both.
            if first_name not in run.metrics and first_name not in metrics:
                metrics[first_name] = Metric(convert_time(metric.value, unit, first_unit), metric.better)
                if name == headline:
                    headline = first_name
                continue
        metrics[name] = metric
    return run if metrics == run.metrics else replace(run, metrics=metrics, headline=headline)


def _check_directions(runs: Sequence[Run]) -> None:
    directions: dict[tuple[str, str, str], Better] = {}
    for run in runs:
        for name, metric in run.metrics.items():
            if directions.setdefault((run.host, run.case, name), metric.better) != metric.better:
                raise InputError(
                    f"{name} in {run.case} is given as both higher and lower is better; "
                    "make the column `better` say the same in each of its rows"
                )


def _headlines(runs: Sequence[Run]) -> dict[tuple[str, str], str]:
    """Return the headline of each host and case: the first that a run names, or else the case's first metric."""
    headlines: dict[tuple[str, str], str] = {}
    for run in runs:
        if run.metrics and run.headline:
            headlines.setdefault((run.host, run.case), run.headline)
    for run in runs:
        if run.metrics:
            headlines.setdefault((run.host, run.case), next(iter(run.metrics)))
    return headlines
