"""Writing experiments to the history."""

import json
import math
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib import metadata

from labctl.history.serialise import escape_surrogates, pack_cores, to_json
from labctl.history.store import History
from labctl.model.experiment import Experiment, LogKind, Progress
from labctl.model.facts import Facts
from labctl.model.results import CoreSample, HostState, Run, Sample, Status


def add_experiment(history: History, experiment: Experiment) -> int:
    """Gives its id. Put it in `history.db.transaction()` with whatever must appear at the same moment."""
    history.db.check()
    with history.db.transaction(durable=True):
        id = history.db.insert(
            "experiments",
            name=escape_surrogates(experiment.name),
            description=experiment.description,
            imported=experiment.imported,
            recipe=to_json(experiment.recipe),
            seed=experiment.seed,
            rounds=experiment.rounds,
            margin=experiment.margin,
            baseline=experiment.baseline,
            command=escape_surrogates(experiment.command),
            ssh_config=experiment.ssh_config,
            version=metadata.version("labctl"),
            warnings=to_json(experiment.warnings),
            note=experiment.note,
            started=experiment.started,
        )
        for host in experiment.hosts:
            row = asdict(host)
            row.update({name: to_json(row[name]) for name in ("profiles", "warnings", "facts", "plan", "survey")})
            history.db.insert("hosts", experiment=id, **row)
    return id


def reopen(history: History, experiment: int, hosts: Iterable[str], ssh_config: str | None) -> None:
    """Mark hosts as running again, for a resume."""
    history.db.check()
    with history.db.transaction():
        history.db.execute(
            "UPDATE experiments SET stop_requested = 0, ssh_config = ? WHERE id = ?", ssh_config, experiment
        )
        history.db.execute(
            "UPDATE hosts SET status = 'interrupted' WHERE experiment = ? AND status = 'running'", experiment
        )
        for host in hosts:
            Recorder(history, experiment, host).update(status="running", error=None, ended=None)


@dataclass(frozen=True)
class RestoredMarks:
    """The ids of the experiments whose "not restored" mark `mark_restored` looked at, oldest first."""

    cleared: tuple[int, ...]
    kept: tuple[int, ...]
    """These left another machine changed, which they reached by the same host name."""


def mark_restored(history: History, host: str, facts: Facts | None = None) -> RestoredMarks:
    """Clear the "not restored" marks of the machine that was reached as `host`, and that has these facts.

    A running experiment keeps its mark, since it may change the host again.
    """
    cleared, kept = [], []
    with history.db.transaction(durable=True):
        running = {experiment.id for experiment in history.running()}
        for row in history.db.rows("SELECT experiment, host, facts FROM hosts WHERE NOT restored ORDER BY experiment"):
            if row["experiment"] in running:
                continue
            stored = Facts.from_json(json.loads(row["facts"]))
            if _same_machine(row["host"], stored, host, facts) if facts else row["host"] == host:
                Recorder(history, row["experiment"], row["host"]).update(restored=True)
                cleared.append(row["experiment"])
            elif row["host"] == host:
                kept.append(row["experiment"])
    return RestoredMarks(tuple(cleared), tuple(kept))


def _same_machine(stored_name: str, stored: Facts, name: str, reached: Facts) -> bool:
    """Return True if an experiment's host is the machine that was reached."""
    if not stored.machine_id:
        return stored_name == name
    if stored.machine_id != reached.machine_id:
        return False
    # Clones of one disk image share a machine id, so under another alias the hostname must match too.
    return stored_name == name or stored.hostname == reached.hostname


class Recorder:
    """Writes one host's part of an experiment."""

    def __init__(self, history: History, experiment: int, host: str) -> None:
        self._db = history.db
        self._key = {"experiment": experiment, "host": host}
        self._states: dict[str, int] = {}

    def add_run(self, run: Run, output: str = "") -> int:
        """Gives its id. A run that has one replaces the row that was written when it started."""
        row = {
            name: getattr(run, name) for name in ("case", "profile", "round", "attempt", "status", "headline", "kind")
        }
        row |= {name: to_json(getattr(run, name)) for name in ("warnings", "params", "identity")}
        row |= {"started": run.started, "ended": run.ended, "command": escape_surrogates(run.command)}
        row["error"] = run.error and escape_surrogates(run.error)
        states = dict(self._states)
        with self._db.transaction(durable=run.ended is not None):
            row["state"] = run.state and self._state_id(run.state, states)
            if id := run.id:
                columns = ", ".join(f'"{name}" = ?' for name in row)
                self._db.execute(f"UPDATE runs SET {columns} WHERE id = ?", *row.values(), id)
            else:
                id = self._db.insert("runs", **self._key, **row)
            metrics = [(name, it.value, it.better) for name, it in run.metrics.items() if math.isfinite(it.value)]
            self._db.insert_many("metrics", [(id, position, *it) for position, it in enumerate(metrics)])
            if output:
                self._db.insert_many("outputs", [(id, escape_surrogates(output))])
        self._states = states
        return id

    def supersede(self, round: int) -> None:
        """Set aside what the earlier attempts at a round measured."""
        self._db.execute(
            "UPDATE runs SET status = 'superseded' WHERE experiment = ? AND host = ? AND round = ? AND status = 'ok'",
            *(*self._key.values(), round),
        )

    def add_samples(self, run: int, samples: Iterable[Sample], at: float | None = None) -> None:
        rows = [(run, it.elapsed_s, at, it.warmup, it.rate, it.latency_us, it.p99_us) for it in samples]
        self._db.insert_many("samples", [row for row in rows if math.isfinite(row[1]) and math.isfinite(row[4])])

    def add_cores(self, machine: str, run: int | None, sample: CoreSample) -> None:
        """`machine` is the host, or its load host."""
        row = (self._key["experiment"], machine, sample.time, run, *pack_cores(sample), sample.context_switches_per_s)
        self._db.insert_many("cores", [row])

    def add_reboot(self, seconds: float) -> None:
        self._db.insert("reboots", **self._key, seconds=seconds)

    def log(self, kind: LogKind, text: str, machine: str | None = None) -> None:
        row = {**self._key, "host": machine or self._key["host"]}
        self._db.insert("log", **row, time=time.time(), kind=kind, text=escape_surrogates(text))

    def set_progress(self, progress: Progress) -> None:
        self.set_value("progress", asdict(progress))

    def set_value(self, name: str, value: object) -> None:
        self._db.insert_many("host_values", [(*self._key.values(), name, to_json(value))])

    def set_warnings(self, warnings: Iterable[str]) -> None:
        self.update(warnings=to_json(list(warnings)))

    def end(self, status: Status, error: str | None, *, restored: bool) -> None:
        self.update(status=status, error=error and escape_surrogates(error), restored=restored, ended=time.time())

    def update(self, **columns: object) -> None:
        with self._db.transaction(durable=True):
            names = ", ".join(f"{name} = ?" for name in columns)
            self._db.execute(
                f"UPDATE hosts SET {names} WHERE experiment = ? AND host = ?", *columns.values(), *self._key.values()
            )

    def _state_id(self, state: HostState, known: dict[str, int]) -> int:
        text = to_json(asdict(state))
        if text not in known:
            known[text] = self._db.insert("states", experiment=self._key["experiment"], state=text)
        return known[text]
