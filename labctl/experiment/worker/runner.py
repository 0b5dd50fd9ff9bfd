"""One host's part of an experiment, from the first connection to the restore."""

import asyncio
import contextlib
import traceback
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from labctl.errors import HostError, LabError, NotRestored, Unreachable
from labctl.experiment.worker.connection import HostConnection, reconnect_timeout
from labctl.experiment.worker.host_check import check_host_unchanged
from labctl.experiment.worker.progress import ProgressLog
from labctl.experiment.worker.rounds import MOST_CUTS, HostSchedule, Rounds
from labctl.history.store import History
from labctl.history.writer import Recorder
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name
from labctl.hosts.login import Login
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import Status
from labctl.recipe.model import Recipe
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.restore.restore import NOTHING_TO_RESTORE
from labctl.toggles.switcher import ProfileSwitcher
from labctl.workloads.base import Workload, WorkloadContext
from labctl.workloads.kinds import workload_class

_RESTORE_TRIES = 3


class Runner:
    def __init__(
        self, history: History, experiment: Experiment, record: HostRecord, recipe: Recipe, login: Login
    ) -> None:
        self._history, self._experiment, self._record, self._recipe = history, experiment, record, recipe
        self._journal = journal = ProgressLog(Recorder(history, experiment.id, record.host), record.warnings)
        self._facts = Facts.from_json(record.facts)
        # Kept, since a laptop's name can change before a resume, and the record on the host goes by it.
        # Two histories of one user can each have an experiment of this number, hence its start as well.
        began = datetime.fromtimestamp(experiment.started, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
        self._owner: str = self._saved("owner") or holder_name(f"experiment {experiment.id} of {began}")
        names = [record.host, *filter(None, [recipe.load_host])]
        self._machines = [
            HostConnection(Host(name, login, self._command_log(name)), self._owner, journal) for name in names
        ]
        self._host = self._machines[0].host
        survey = Preflight.from_json(record.survey)
        self._changes = plan_changes(self._facts, survey, record.profiles, skip_unsupported=recipe.skip_unsupported)
        self._custody = ProfileSwitcher(
            self._host,
            self._facts,
            survey,
            self._changes,
            owner=self._owner,
            say=journal.say,
            on_reboot=journal.rebooted,
        )
        self._restored = record.restored
        self._unreachable = False
        self._work: asyncio.Task[None] | None = None
        self._stopping = False

    def stop(self) -> None:
        """Ends the measuring, never the restore."""
        if self._work and not self._stopping:
            self._stopping = True
            self._work.cancel()

    async def run(self, make_room: Callable[[], None]) -> None:
        """`make_room` frees the disk space that was held back for recording the end."""
        status: Status = "done"
        error = None
        async with self._custody:
            self._work = asyncio.create_task(self._measure())
            try:
                await self._work
            except asyncio.CancelledError:
                status = "stopped"
            except Exception as failure:
                status, error = "stopped" if self._stopping else "failed", _words(failure)
            make_room()
            try:
                await self._restore()
            except Exception as failure:
                status, error = "failed", "\n".join(filter(None, [error, _words(failure)]))
        for machine in self._machines:
            await machine.release()
        self._journal.advance(step=status, profile="", case="", verified=False, run=None, ends=None)
        self._journal.recorder.end(status, error, restored=self._restored)

    async def _measure(self) -> None:
        journal, record = self._journal, self._record
        journal.recorder.set_value("owner", self._owner)
        journal.advance(step="connecting")
        # With no patience: a login that doesn't work unattended must show before anything is changed.
        await self._connect(0)
        if self._changes.changes_host:
            await self._host.require_root()
        workloads = await self._prepare()
        if self._changes.changes_host:
            journal.recorder.update(restored=False)
            self._restored = False
        course = HostSchedule(
            profiles=[it.name for it in record.profiles],
            rounds=self._recipe.rounds,
            seed=self._experiment.seed or 0,
            position=self._experiment.hosts.index(record),
            estimate_s=record.plan["estimate_s"],
        )
        earlier = self._history.runs(self._experiment.id, host=record.host, headline_only=True)
        rounds = Rounds(course, workloads, self._custody, self._machines, journal, earlier, self._saved("rounds") or {})
        await rounds.run(self._reconnect)

    async def _prepare(self) -> list[Workload[Any]]:
        load_host, facts = self._machines[-1].host, self._changes.for_sizing(self._facts)
        load_facts = facts if load_host is self._host else await read_facts(load_host)
        kept, seed = self._saved("kept") or {}, self._experiment.seed or 0
        workloads = []
        for case in self._recipe.cases:
            bench = WorkloadContext(
                self._host, facts, load_host, load_facts, case.server, seed, kept, self._journal.say
            )
            workloads.append(workload_class(case.kind)(case.name, case.params, bench))
            self._journal.advance(step=f"preparing {case.name}")
            for tries_left in reversed(range(MOST_CUTS)):
                try:
                    await workloads[-1].prepare()
                    break
                except Exception:
                    if not tries_left or all([await machine.is_connected() for machine in self._machines]):
                        raise
                    await self._reconnect()
            self._journal.recorder.set_value("kept", kept)
        return workloads

    async def _connect(self, patience: float) -> None:
        deadline = asyncio.get_running_loop().time() + patience
        while True:
            self._unreachable = True
            for machine in self._machines:
                await machine.connect_and_lock(patience)
            self._unreachable = False
            try:
                now = await read_facts(self._host)
                break
            except Unreachable:
                if asyncio.get_running_loop().time() > deadline:
                    raise
        check_host_unchanged(self._host.name, self._facts, now)
        self._journal.note("facts", asdict(now))

    async def _reconnect(self) -> None:
        self._journal.advance(verified=False)
        self._journal.say("reconnecting")
        await self._connect(reconnect_timeout())

    async def _restore(self) -> None:
        if self._restored:
            return
        machine, name = self._machines[0], self._host.name
        self._journal.say("restoring the host")
        for tries_left in reversed(range(_RESTORE_TRIES)):
            try:
                if not await machine.is_connected():
                    await machine.connect_and_lock(
                        0 if self._unreachable and not self._stopping else reconnect_timeout()
                    )
                outcome = await self._custody.restore()
                break
            except (HostError, NotRestored) as error:
                lost_again = isinstance(error, Unreachable) or isinstance(error.__cause__, Unreachable)
                if not tries_left or not lost_again or not machine.host.connected:
                    remedy = "" if "labctl restore" in str(error) else f"; run `labctl restore {name}`"
                    raise NotRestored(f"{name} is NOT restored: {error}{remedy}") from error
        self._restored = True
        self._journal.say(outcome)
        if outcome not in ("restored", NOTHING_TO_RESTORE):
            self._journal.warn(outcome)
        with contextlib.suppress(HostError):
            self._journal.note("facts", asdict(await read_facts(self._host)))

    def _saved(self, name: str) -> Any:
        return self._history.host_values(self._experiment.id, name).get(self._record.host)

    def _command_log(self, machine: str) -> Callable[[str], None]:
        return lambda command: self._journal.log("command", command, machine)


def _words(error: Exception) -> str:
    if isinstance(error, LabError):
        return str(error)
    traceback.print_exception(error)
    return (
        f"labctl itself failed ({type(error).__name__}: {error}); the worker's log beside the history has the details"
    )
