"""Tidy tables of the history, streamed. docs/history.md lists the columns, which scripts depend on."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from typing import Any, Literal, TextIO

from labctl.analysis.summary import finished_runs, load_summary
from labctl.csv_cells import escape_formula, join_pairs
from labctl.history import streams
from labctl.history.store import History
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import CORE_SHARES, Comparison, HostState, Run
from labctl.reports.json_format import is_verified, optional_time
from labctl.units import format_time

Level = Literal["runs", "comparisons", "samples", "cores"]
Format = Literal["csv", "json"]

Batch = tuple[Sequence[Any], Iterable[tuple[Any, ...]]]
"""Cells of any kind that begin some rows, and the rest of each row: only numbers and times, which need no escaping."""
Rows = tuple[list[str], Iterator[Batch]]

_RUN = ["experiment", "host", "case", "profile", "round", "attempt", "status"]
_STATE = ["toggles", "unverified", "exposed", "protections", "settings", "kernel", "cmdline"]
_FACTS = ["model", "cpus", "microcode", "virtualisation"]
_EXPERIMENT = ["recipe", "experiment_started", "host_status", "margin"]
_WHOLE: tuple[tuple[Any, ...]] = ((),)


def export(history: History, ids: Sequence[int], level: Level, format: Format, file: TextIO) -> None:
    """No ids means every experiment. Open `file` with `newline=""`."""
    levels: dict[Level, Callable[[History, Sequence[int]], Rows]] = {
        "runs": _runs,
        "comparisons": _comparisons,
        "samples": _samples,
        "cores": _cores,
    }
    columns, batches = levels[level](history, ids or streams.experiment_ids(history))
    (_write_csv if format == "csv" else _write_json)(columns, batches, file)


def _write_csv(columns: list[str], batches: Iterable[Batch], file: TextIO) -> None:
    file.write(_csv_lines([columns]))
    for first, rests in batches:
        start = _csv_lines([map(_csv_cell, first)]).removesuffix("\n")
        # Quoting the first cells once for all their rows saves much of the time.
        file.writelines(f"{start},{rest}\n" if rest else f"{start}\n" for rest in _csv_lines(rests).splitlines())


def _csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return escape_formula(value) if isinstance(value, str) else value


def _write_json(columns: list[str], batches: Iterable[Batch], file: TextIO) -> None:
    separator = "\n"
    file.write("[")
    for first, rests in batches:
        for rest in rests:
            file.write(separator + json.dumps(dict(zip(columns, (*first, *rest), strict=True))))
            separator = ",\n"
    file.write("\n]\n")


def _runs(history: History, ids: Sequence[int]) -> Rows:
    parameters = _parameters(history, ids)

    def batches() -> Iterator[Batch]:
        for experiment in map(history.experiment, ids):
            hosts = {it.host: it for it in experiment.hosts}
            for run in _in_order(experiment, finished_runs(experiment, history.runs(experiment.id))):
                about = [experiment.baseline, run.id, optional_time(run.started), optional_time(run.ended)]
                about += ["\n".join(run.warnings) or None, run.error, is_verified(run, experiment)]
                about += _context(experiment, hosts[run.host], run, parameters)
                figures: list[Sequence[Any]]
                figures = [(name, it.value, it.better, name == run.headline) for name, it in run.metrics.items()]
                # A failed run has no metric, but its row tells which attempt at a round was the last.
                for figure in figures or [(None, None, None, False)]:
                    yield [*_key(experiment.id, run), *figure, *about], _WHOLE

    own = ["metric", "value", "better", "headline", "baseline", "run", "started", "ended", "warnings", "error"]
    return [*_RUN, *own, "verified", *_context_columns(parameters)], batches()


def _comparisons(history: History, ids: Sequence[int]) -> Rows:
    parameters = _parameters(history, ids)

    def batches() -> Iterator[Batch]:
        for summary in (load_summary(history, id) for id in ids):
            experiment = summary.experiment
            for host, it in ((side, it) for side in summary.hosts for it in side.comparisons):
                run = host.counted[it.case][it.profile][0]
                verified = all(is_verified(side, experiment) for side in (run, host.counted[it.case][it.baseline][0]))
                context = _context(experiment, host.record, run, parameters)
                yield [experiment.id, *astuple(it), summary.provisional, verified, *context], _WHOLE

    own = [it.name for it in fields(Comparison)]
    return ["experiment", *own, "provisional", "verified", *_context_columns(parameters)], batches()


def _samples(history: History, ids: Sequence[int]) -> Rows:
    def batches() -> Iterator[Batch]:
        for id in ids:
            for run in finished_runs(history.experiment(id, brief=True), history.runs(id, headline_only=True)):
                for warmup in (True, False):
                    for batch in streams.sample_batches(history, run.id, warmup=warmup):
                        yield [*_key(id, run), run.id, warmup], batch

    return [*_RUN, "run", "warmup", "time", "elapsed_s", "rate", "latency_us", "p99_us"], batches()


def _cores(history: History, ids: Sequence[int]) -> Rows:
    def batches() -> Iterator[Batch]:
        for id in ids:
            found = finished_runs(history.experiment(id, brief=True), history.runs(id, headline_only=True))
            keys = {run.id: [*_key(id, run), run.id] for run in found}
            for machine, run, sample in streams.core_samples(history, id):
                key = keys.get(run or 0) or [id, machine, *[None] * (len(_RUN) - 1)]
                shares = zip(sample.cpus, *(getattr(sample, name) for name in CORE_SHARES), strict=True)
                yield [*key, machine, format_time(sample.time), sample.context_switches_per_s], shares

    own = ["run", "machine", "time", "context_switches_per_s", "cpu"]
    return [*_RUN, *own, *(f"{name}_percent" for name in CORE_SHARES)], batches()


def _in_order(experiment: Experiment, runs: Sequence[Run]) -> list[Run]:
    """Not as they were shuffled: the first profile in a file is its baseline."""
    hosts, profiles = [it.host for it in experiment.hosts], experiment.profile_names
    return sorted(runs, key=lambda it: (hosts.index(it.host), it.round or 0, it.attempt, profiles.index(it.profile)))


def _key(experiment: int, run: Run) -> list[Any]:
    return [experiment, run.host, run.case, run.profile, run.round, run.attempt, run.status]


def _parameters(history: History, ids: Sequence[int]) -> list[str]:
    return sorted({name for id in ids for name in streams.parameter_names(history, id)})


def _context_columns(parameters: Sequence[str]) -> list[str]:
    return [*_EXPERIMENT, "kind", *_FACTS, *_STATE, *(f"param_{name}" for name in parameters)]


def _context(experiment: Experiment, host: HostRecord, run: Run, parameters: Sequence[str]) -> list[Any]:
    values = (run.params.get(name) for name in parameters)
    return [
        *(experiment.name, format_time(experiment.started), host.status, experiment.margin, run.kind or None),
        *(host.facts.get(name) for name in _FACTS),
        *(_state(run.state) if run.state else [None] * len(_STATE)),
        *(json.dumps(it) if isinstance(it, list | dict) else it for it in values),
    ]


def _state(state: HostState) -> list[str]:
    """`protections` is never empty, which tells a state without any from no state at all."""
    names = [" ".join(state.unverified), " ".join(state.exposed)]
    protections = join_pairs(state.protections) or "none"
    return [join_pairs(state.toggles), *names, protections, join_pairs(state.settings), state.kernel, state.cmdline]
