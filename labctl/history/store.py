"""Reading the history, and the few changes that a user makes to it."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from labctl import paths
from labctl.errors import InputError
from labctl.history.database import Database
from labctl.history.locks import take_lock, worker_alive, worker_file
from labctl.history.serialise import escape_surrogates, state_from_json, unpack_cores
from labctl.model.experiment import Experiment, HostRecord, LogLine, Progress
from labctl.model.results import CoreSample, Metric, Profile, Run, Sample

_EXPERIMENT = """id, name, description, imported, seed, rounds, margin, baseline, command, ssh_config, version,
    warnings, note, started"""
_HOST = "host, status, restored, error, ended, profiles, warnings"
_CORES = "SELECT time, cpus, shares, context_switches_per_s FROM cores WHERE experiment = ? AND host = ?"


class History:
    """Use as `with History() as history`, on one thread."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or paths.history_file()
        self.db = Database(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def find(self, name: str) -> int:
        """The id that a user's `14` or `last` stands for."""
        word = name.strip().lower().removeprefix("#")
        if word == "last":
            if newest := self.db.rows("SELECT max(id) AS id FROM experiments")[0]["id"]:
                return int(newest)
            raise InputError("the history has no experiment yet; try `labctl run quick`")
        if not word.isdecimal() or len(word) > 18:
            raise InputError(f"{name!r} is not an experiment; give its number, or `last`")
        if not self.db.rows("SELECT 1 FROM experiments WHERE id = ?", int(word)):
            raise InputError(f"there is no experiment {word}; `labctl history` lists them")
        return int(word)

    def experiment(self, id: int, *, brief: bool = False) -> Experiment:
        """`brief` leaves out the recipe and the hosts' facts and plans, as a listing does."""
        found = self._experiments("id = ?", [id], 1, brief)
        if not found:
            raise InputError(f"there is no experiment {id}; `labctl history` lists them")
        return found[0]

    def experiments(self, *, host: str | None = None, limit: int | None = None) -> list[Experiment]:
        """A listing, newest first."""
        if host is None:
            return self._experiments("1", [], limit, True)
        return self._experiments("id IN (SELECT experiment FROM hosts WHERE host = ?)", [host], limit, True)

    def running(self) -> list[Experiment]:
        """Those whose worker lives, newest first."""
        found = self._experiments("id IN (SELECT experiment FROM hosts WHERE status = 'running')", [], None, True)
        return [it for it in found if it.status == "running"]

    def unrestored_experiments(self, host: str) -> list[Experiment]:
        """List the experiments that hold this host as not restored, running ones included, newest first."""
        where = "id IN (SELECT experiment FROM hosts WHERE host = ? AND NOT restored)"
        return self._experiments(where, [host], None, True)

    def runs(self, experiment: int, *, host: str | None = None, headline_only: bool = False) -> list[Run]:
        """In the order in which they were started. One that is being measured reads as failed, with no `ended`."""
        where = "r.experiment = ? AND r.host = coalesce(?, r.host)"
        # A run and its metrics are committed together, so reading the runs first never shows one without them.
        rows = self.db.rows(f"SELECT * FROM runs r WHERE {where} ORDER BY id", experiment, host)
        metrics: dict[int, dict[str, Metric]] = defaultdict(dict)
        only = "AND metric = headline" if headline_only else ""
        query = f"SELECT run, metric, value, better FROM runs r JOIN metrics ON run = r.id WHERE {where} {only}"
        for batch in self.db.stream(f"{query} ORDER BY r.id, position", experiment, host):
            for run, name, value, better in batch:
                metrics[run][name] = Metric(value, better)
        states = {
            row["id"]: state_from_json(json.loads(row["state"]))
            for row in self.db.rows("SELECT id, state FROM states WHERE experiment = ?", experiment)
        }
        for row in rows:
            del row["experiment"]
            _decode(row, "params", "identity", "warnings")
            row.update(state=states.get(row["state"]), metrics=metrics.get(row["id"], {}))
        return [Run(**row) for row in rows]

    def samples(self, run: int, *, after: float = -1, last: int | None = None) -> list[Sample]:
        """Those whose `elapsed_s` is above `after`; at most the `last` so many."""
        rows = self.db.rows(
            "SELECT elapsed_s, warmup, rate, latency_us, p99_us FROM samples WHERE run = ? AND elapsed_s > ? "
            "ORDER BY elapsed_s DESC LIMIT ?",
            *(run, after, last or -1),
        )
        return [Sample(**{**row, "warmup": bool(row["warmup"])}) for row in reversed(rows)]

    def curve(self, run: int, points: int) -> list[Sample]:
        """A run's samples, averaged down to about `points`, so that memory doesn't grow with a run's length."""
        end = self.db.rows("SELECT max(elapsed_s) AS end FROM samples WHERE run = ?", run)[0]["end"]
        rows = self.db.rows(
            "SELECT max(elapsed_s) AS elapsed_s, warmup, avg(rate) AS rate, avg(latency_us) AS latency_us, "
            "max(p99_us) AS p99_us FROM samples WHERE run = ? "
            "GROUP BY warmup, CAST(elapsed_s * ? AS INTEGER) ORDER BY 1",
            *(run, points / (end or 1)),
        )
        return [Sample(**{**row, "warmup": bool(row["warmup"])}) for row in rows]

    def output(self, run: int) -> str:
        return "".join(row["output"] for row in self.db.rows("SELECT output FROM outputs WHERE run = ?", run))

    def cores(self, experiment: int, host: str, *, until: float | None = None, last: int = 1) -> list[CoreSample]:
        """The `last` samples up to a time, oldest first."""
        rows = self.db.rows(f"{_CORES} AND time <= ? ORDER BY time DESC LIMIT ?", experiment, host, until or 1e18, last)
        return [unpack_cores(**row) for row in reversed(rows)]

    def log(self, experiment: int, *, after: int = 0, last: int | None = None, commands: bool = True) -> list[LogLine]:
        rows = self.db.rows(
            "SELECT id, time, host, kind, text FROM log WHERE experiment = ? AND id > ? AND (? OR kind != 'command') "
            "ORDER BY id DESC LIMIT ?",
            *(experiment, after, commands, last or -1),
        )
        return [LogLine(**row) for row in reversed(rows)]

    def progress(self, experiment: int) -> dict[str, Progress]:
        """By host. A host whose worker has not begun is missing."""
        return {host: Progress(**value) for host, value in self.host_values(experiment, "progress").items()}

    def host_values(self, experiment: int, name: str) -> dict[str, Any]:
        """By host: `facts` as they were last read, or the values that workloads have `kept`."""
        rows = self.db.rows("SELECT host, value FROM host_values WHERE experiment = ? AND name = ?", experiment, name)
        return {row["host"]: json.loads(row["value"]) for row in rows}

    def reboot_times(self, host: str) -> list[float]:
        """The latest few, in seconds."""
        rows = self.db.rows("SELECT seconds FROM reboots WHERE host = ? ORDER BY rowid DESC LIMIT 20", host)
        return [row["seconds"] for row in rows]

    def remembered_hosts(self) -> list[str]:
        return [row["host"] for row in self.db.rows("SELECT host FROM remembered_hosts ORDER BY rowid")]

    def remember_hosts(self, hosts: list[str]) -> None:
        """In place of those remembered before."""
        with self.db.transaction():
            self.db.execute("DELETE FROM remembered_hosts")
            self.db.insert_many("remembered_hosts", [(host,) for host in hosts])

    def set_note(self, experiment: int, note: str) -> None:
        self.db.execute("UPDATE experiments SET note = ? WHERE id = ?", escape_surrogates(note), experiment)

    def request_stop(self, experiment: int) -> None:
        self.db.execute("UPDATE experiments SET stop_requested = 1 WHERE id = ?", experiment)

    def stop_requested(self, experiment: int) -> bool:
        return bool(self.db.rows("SELECT 1 FROM experiments WHERE id = ? AND stop_requested", experiment))

    def delete(self, experiment: int) -> None:
        """With all that it measured. Its number is never given out again. Refuses one that is running."""
        with self.db.translate_errors(), take_lock(self.path, experiment):
            self.db.execute("DELETE FROM experiments WHERE id = ?", experiment)
            for suffix in ("log", "lock"):
                worker_file(self.path, experiment, suffix).unlink(missing_ok=True)

    def _experiments(self, where: str, values: list[object], limit: int | None, brief: bool) -> list[Experiment]:
        columns = _EXPERIMENT if brief else f"{_EXPERIMENT}, recipe"
        rows = self.db.rows(
            f"SELECT {columns} FROM experiments WHERE {where} ORDER BY id DESC LIMIT ?", *values, limit or -1
        )
        for row in rows:
            _decode(row, "warnings", "recipe")
            hosts = self._hosts(row["id"], brief)
            if any(host.status == "running" for host in hosts):
                with self.db.translate_errors(), worker_alive(self.path, row["id"]) as alive:
                    if not alive:
                        # Read again: the worker may have ended well since the first look.
                        hosts = [_interrupted(host) for host in self._hosts(row["id"], brief)]
            row.update(hosts=tuple(hosts), imported=bool(row["imported"]))
        return [Experiment(**row) for row in rows]

    def _hosts(self, experiment: int, brief: bool) -> list[HostRecord]:
        columns = _HOST if brief else f"{_HOST}, facts, plan, survey"
        rows = self.db.rows(f"SELECT {columns} FROM hosts WHERE experiment = ? ORDER BY rowid", experiment)
        for row in rows:
            _decode(row, "profiles", "warnings", "facts", "plan", "survey")
            row.update(profiles=tuple(Profile(**it) for it in row["profiles"]), restored=bool(row["restored"]))
        return [HostRecord(**row) for row in rows]


def _decode(row: dict[str, Any], *columns: str) -> None:
    for column in row.keys() & columns:
        value = json.loads(row[column])
        row[column] = tuple(value) if isinstance(value, list) else value


def _interrupted(host: HostRecord) -> HostRecord:
    return replace(host, status="interrupted") if host.status == "running" else host
