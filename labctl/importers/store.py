"""Files to experiments in the history: all of them, or none."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labctl.errors import InputError
from labctl.files import read_text
from labctl.history.amending import extend_experiment
from labctl.history.serialise import escape_surrogates
from labctl.history.store import History
from labctl.history.writer import Recorder, add_experiment
from labctl.importers.formats import awr, pgbench
from labctl.importers.formats.table import rows
from labctl.importers.formats.table.runs import read_sheet
from labctl.importers.normalise import normalise_runs
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile, SourceExperiment
from labctl.model.experiment import DEFAULT_MARGIN, Experiment, HostRecord
from labctl.model.results import Profile, Run
from labctl.text import pluralise, suggestion

LARGEST_FILE = 256 << 20
MOST_PROFILES = 200
MOST_HOSTS = 1000
MOST_CASES = 2000
MOST_EXPERIMENTS = 10_000


def import_results(
    history: History, files: Sequence[Path], choices: ImportOptions, *, into: int | None = None
) -> list[int]:
    """Gives the experiments' ids. There are several only where the files tell experiments apart."""
    choices = _checked(choices)
    readings = _labelled(files, _read_all(files, choices), choices.profiles)
    groups: dict[SourceExperiment, list[ImportedRun]] = {}
    warnings: dict[SourceExperiment, dict[str, None]] = {}
    for reading in readings:
        for entry in reading.entries:
            groups.setdefault(entry.origin, []).append(entry)
        for origin in {it.origin for it in reading.entries}:
            warnings.setdefault(origin, {}).update(dict.fromkeys(map(escape_surrogates, reading.warnings)))
    if len(groups) > MOST_EXPERIMENTS:
        raise InputError(f"the files hold more than the limit of {MOST_EXPERIMENTS:,} experiments; split them")
    if into is not None and len(groups) > 1:
        raise InputError(f"the files hold {len(groups)} experiments, and --into takes one")
    history.db.check()
    with history.db.transaction(durable=True):
        return [_store(history, entries, [*warnings[it]], files, choices, into) for it, entries in groups.items()]


def read_results(text: str, source: str, choices: ImportOptions) -> ParsedFile:
    """The format is told by the content."""
    if re.match(r'\s*(\[\s*[\[\]{]|\{\s*["}])', text):
        return read_sheet(rows.read_json(text, source), choices)
    if sheet := rows.read_csv(text, source):
        return read_sheet(sheet, choices)
    # As copied from a terminal or a web page.
    text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\u00a0", " ")
    if pgbench.is_pgbench(text):
        return pgbench.read_pgbench(text, source, choices)
    if awr.is_awr(text):
        return awr.read_awr(text, source, choices)
    raise rows.why_no_header(text, source)


def _checked(choices: ImportOptions) -> ImportOptions:
    def name(text: str | None, flag: str) -> str | None:
        if text is not None and not text.strip():
            raise InputError(f"{flag} is empty; give a name")
        return text and escape_surrogates(text.strip())

    profiles = tuple(name(it, "--profile") or "" for it in choices.profiles)
    host, case, title = (name(getattr(choices, it), f"--{it}") for it in ("host", "case", "name"))
    return replace(choices, profiles=profiles, host=host, case=case, name=title)


def _read_all(files: Sequence[Path], choices: ImportOptions) -> list[ParsedFile]:
    readings = []
    seen: dict[int, Path] = {}
    for path in files:
        text = read_text(path, LARGEST_FILE)
        if hash(text) in seen:
            raise InputError(f"{path} is the same as {seen[hash(text)]}, so its runs would count twice; leave one out")
        seen[hash(text)] = path
        readings.append(read_results(text, str(path), choices))
        if not readings[-1].entries:
            raise InputError(f"{path}: there are no rows to import")
    return readings


def _labelled(files: Sequence[Path], readings: Sequence[ParsedFile], profiles: Sequence[str]) -> list[ParsedFile]:
    """With a profile for the runs of each file that names none."""
    nameless = [index for index, it in enumerate(readings) if not it.entries[0].run.profile]
    if nameless and not profiles:
        raise InputError(f"{files[nameless[0]]} doesn't say which profile was measured; name it with --profile NAME")
    if profiles and not nameless:
        raise InputError("every file names its own profiles; leave out --profile, or choose one with --baseline")
    if len(profiles) > 1 and len(profiles) != len(nameless):
        raise InputError(
            f"{len(profiles)} profiles for {pluralise(len(nameless), 'file')} that name none; "
            "give --profile once for all, or once for each in the same order"
        )
    found = list(readings)
    for position, index in enumerate(nameless):
        profile = profiles[position % len(profiles)]
        entries = [replace(it, run=replace(it.run, profile=profile)) for it in found[index].entries]
        found[index] = replace(found[index], entries=entries)
    return found


def _store(
    history: History,
    entries: list[ImportedRun],
    warnings: list[str],
    files: Sequence[Path],
    choices: ImportOptions,
    into: int | None,
) -> int:
    present = None if into is None else history.experiment(into)
    if present and not present.imported:
        raise InputError(f"experiment {into} was measured by labctl; unverified runs can only go into an imported one")
    earlier = history.runs(present.id) if present else []
    entries = normalise_runs(entries, earlier)
    if {_figures(it.run) for it in entries} <= {*map(_figures, earlier)}:
        raise InputError(f"experiment {into} has all these runs already, and they would count twice")
    experiment = _experiment(entries, warnings, files, choices, present)
    if present:
        extend_experiment(history, experiment)
    id = present.id if present else add_experiment(history, experiment)
    recorders = {host.host: Recorder(history, id, host.host) for host in experiment.hosts}
    for entry in entries:
        recorder = recorders[entry.run.host]
        recorder.add_samples(recorder.add_run(entry.run, entry.output), entry.samples)
    return id


def _figures(run: Run) -> tuple[object, ...]:
    return run.host, run.case, run.profile, run.round, *run.metrics.items()


def _experiment(
    entries: Sequence[ImportedRun],
    warnings: list[str],
    files: Sequence[Path],
    choices: ImportOptions,
    present: Experiment | None,
) -> Experiment:
    """`present` is the one that is being added to."""
    origin, known = entries[0].origin, present.profile_names if present else []
    profiles = list(dict.fromkeys([*known, *(it.run.profile for it in entries)]))
    hosts = {host.host: host for host in present.hosts} if present else {}
    for noun, names, most in (
        ("profiles", profiles, MOST_PROFILES),
        ("hosts", {it.run.host for it in entries}, MOST_HOSTS),
        ("cases", {it.run.case for it in entries}, MOST_CASES),
    ):
        if len(names) > most:
            raise InputError(f"{len(names):,} {noun} in one experiment, and the limit is {most:,}; check that column")
    named = next((it.origin.baseline for it in entries if it.origin.baseline), None)
    baseline = choices.baseline or (present.baseline if present else named or profiles[0])
    # An exported experiment may have been stopped before its baseline had a run.
    if baseline not in profiles and (choices.baseline or origin.started is None):
        raise InputError(f"the baseline {baseline!r} is no profile; with --baseline, {suggestion(baseline, profiles)}")
    for entry in entries:
        run = entry.run
        host = hosts.get(run.host) or HostRecord(run.host, (), entry.host_status, facts=entry.facts)
        if all(it.name != run.profile for it in host.profiles):
            host = replace(
                host, profiles=(*host.profiles, Profile(run.profile, run.state.toggles if run.state else {}))
            )
        hosts[run.host] = host
    if present:
        return replace(
            present,
            name=choices.name or present.name,
            hosts=tuple(hosts.values()),
            baseline=baseline,
            warnings=tuple(dict.fromkeys([*present.warnings, *warnings])),
        )
    sources = ", ".join(path.name for path in files[:5]) + (f" and {len(files) - 5} more" if files[5:] else "")
    return Experiment(
        name=choices.name or origin.name or origin.label or files[0].stem,
        description=escape_surrogates(f"From {sources}"),
        hosts=tuple(hosts.values()),
        baseline=baseline,
        started=origin.started or time.time(),
        imported=True,
        margin=DEFAULT_MARGIN if origin.margin is None else origin.margin,
        warnings=tuple(warnings),
    )
