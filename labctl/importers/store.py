"""Storing the runs of imported files in the history, as new experiments or in an existing one."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from labctl.errors import InputError
from labctl.history.bulk import BulkWriter, bulk_writer
from labctl.history.store import History
from labctl.history.writer import update_experiment
from labctl.importers.normalise import normalise_runs
from labctl.importers.reading import read_files
from labctl.importers.records import ImportedRun, ImportOptions, SourceExperiment
from labctl.model.experiment import DEFAULT_MARGIN, Experiment, HostRecord
from labctl.model.results import Profile, Run
from labctl.text import escape_surrogates, suggestion

MAX_PROFILES = 200
MAX_HOSTS = 1000
MAX_CASES = 2000
MAX_EXPERIMENTS = 10_000
_FILES_NAMED_IN_DESCRIPTION = 5


def import_results(
    history: History, files: Sequence[Path], options: ImportOptions, *, into: int | None = None
) -> list[int]:
    """Import all the files or none, and return the ids of their experiments.

    The runs make one experiment, unless a table tells several apart. `into` is an imported experiment to add them to.
    """
    options = _clean_options(options)
    runs, warnings = _read_by_experiment(files, options)
    if len(runs) > MAX_EXPERIMENTS:
        raise InputError(f"the files hold more than the limit of {MAX_EXPERIMENTS:,} experiments; split them")
    if into is not None and len(runs) > 1:
        raise InputError(f"the files hold {len(runs)} experiments, and --into takes one")
    history.db.check()
    with bulk_writer(history.db) as writer:
        if into is not None:
            (source,) = runs
            _add_to_experiment(history, writer, into, runs[source], warnings[source], options)
            return [into]
        for source in runs:
            experiment = _new_experiment(runs[source], warnings[source], files, options)
            _add_runs(writer, writer.add_experiment(experiment), runs[source])
        with writer.commit() as ids:
            return ids


def _read_by_experiment(
    files: Sequence[Path], options: ImportOptions
) -> tuple[dict[SourceExperiment, list[ImportedRun]], dict[SourceExperiment, list[str]]]:
    """Return the runs and the warnings of each experiment in the files."""
    runs: dict[SourceExperiment, list[ImportedRun]] = defaultdict(list)
    warnings: dict[SourceExperiment, list[str]] = defaultdict(list)
    for parsed in read_files(files, options):
        for imported in parsed.runs:
            runs[imported.experiment].append(imported)
        for source in {imported.experiment for imported in parsed.runs}:
            warnings[source] += map(escape_surrogates, parsed.warnings)
    return runs, warnings


def _clean_options(options: ImportOptions) -> ImportOptions:
    """Strip the names that the user gave, and refuse empty ones."""

    def clean(name: str, flag: str) -> str:
        if not name.strip():
            raise InputError(f"{flag} is empty; give a name")
        return escape_surrogates(name.strip())

    return replace(
        options,
        profiles=tuple(clean(profile, "--profile") for profile in options.profiles),
        host=None if options.host is None else clean(options.host, "--host"),
        case=None if options.case is None else clean(options.case, "--case"),
        name=None if options.name is None else clean(options.name, "--name"),
    )


def _new_experiment(
    runs: list[ImportedRun], warnings: list[str], files: Sequence[Path], options: ImportOptions
) -> Experiment:
    normalise_runs(runs, earlier=[])
    source = runs[0].experiment
    profiles = _unique(imported.run.profile for imported in runs)
    _check_limits(runs, profiles)
    named_baseline = next((imported.experiment.baseline for imported in runs if imported.experiment.baseline), None)
    baseline = options.baseline or named_baseline or profiles[0]
    # An exported experiment, which has a start time, may have been stopped before its baseline had a run.
    if options.baseline or source.started is None:
        _check_baseline(baseline, profiles)
    return Experiment(
        name=options.name or source.name or source.label or files[0].stem,
        description=_description(files),
        hosts=_host_records(runs, existing=()),
        baseline=baseline,
        started=source.started or time.time(),
        imported=True,
        margin=DEFAULT_MARGIN if source.margin is None else source.margin,
        warnings=_unique(warnings),
    )


def _add_to_experiment(
    history: History, writer: BulkWriter, id: int, runs: list[ImportedRun], warnings: list[str], options: ImportOptions
) -> None:
    experiment = history.experiment(id)
    if not experiment.imported:
        raise InputError(f"experiment {id} was measured by labctl; unverified runs can only go into an imported one")
    earlier = history.runs(id)
    normalise_runs(runs, earlier)
    if {_fingerprint(imported.run) for imported in runs} <= {_fingerprint(run) for run in earlier}:
        raise InputError(f"experiment {id} has all these runs already, and they would count twice")
    profiles = _unique([*experiment.profile_names, *(imported.run.profile for imported in runs)])
    _check_limits(runs, profiles)
    if options.baseline:
        _check_baseline(options.baseline, profiles)
    extended = replace(
        experiment,
        name=options.name or experiment.name,
        hosts=_host_records(runs, experiment.hosts),
        baseline=options.baseline or experiment.baseline,
        warnings=_unique([*experiment.warnings, *warnings]),
    )
    _add_runs(writer, 1, runs)
    with writer.commit(into=id):
        if history.experiment(id) != experiment or history.run_count(id) != len(earlier):
            raise InputError(f"experiment {id} was changed during the import, and nothing was added; try again")
        update_experiment(history, extended)


def _add_runs(writer: BulkWriter, experiment: int, runs: Sequence[ImportedRun]) -> None:
    for imported in runs:
        writer.add_run(experiment, imported.run, imported.output, imported.samples)


def _host_records(runs: Sequence[ImportedRun], existing: Iterable[HostRecord]) -> tuple[HostRecord, ...]:
    """Return the existing records, extended by the hosts and profiles that these runs bring."""
    records = {record.host: record for record in existing}
    for imported in runs:
        run = imported.run
        record = records.get(run.host) or HostRecord(
            run.host, (), imported.host_status, facts=dict(imported.facts), risk=imported.risk
        )
        if all(profile.name != run.profile for profile in record.profiles):
            toggles = imported.requested_toggles or (run.state.toggles if run.state else {})
            record = replace(record, profiles=(*record.profiles, Profile(run.profile, toggles)))
        records[run.host] = record
    return tuple(records.values())


def _check_limits(runs: Sequence[ImportedRun], profiles: Sequence[str]) -> None:
    """Raise InputError for too many profiles, hosts or cases, which suggests that a column holds the wrong data."""
    for noun, count, limit in (
        ("profiles", len(profiles), MAX_PROFILES),
        ("hosts", len({imported.run.host for imported in runs}), MAX_HOSTS),
        ("cases", len({imported.run.case for imported in runs}), MAX_CASES),
    ):
        if count > limit:
            raise InputError(f"{count:,} {noun} in one experiment, and the limit is {limit:,}; check that column")


def _check_baseline(baseline: str, profiles: Sequence[str]) -> None:
    if baseline not in profiles:
        raise InputError(
            f"the baseline {baseline!r} is not one of the profiles; with --baseline, {suggestion(baseline, profiles)}"
        )


def _description(files: Sequence[Path]) -> str:
    names = ", ".join(path.name for path in files[:_FILES_NAMED_IN_DESCRIPTION])
    if len(files) > _FILES_NAMED_IN_DESCRIPTION:
        names += f" and {len(files) - _FILES_NAMED_IN_DESCRIPTION} more"
    return escape_surrogates(f"From {names}")


def _fingerprint(run: Run) -> tuple[object, ...]:
    """Return what is equal in two imports of the same run."""
    return run.host, run.case, run.profile, run.round, *run.metrics.items()


def _unique(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
