"""Working through one host's rounds: which failure costs a run, which a profile, and which a round."""

import asyncio
import time
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from labctl.errors import HistoryError, HostError, LabError, ProfileFailed, RunFailed, Unreachable
from labctl.experiment.plan.schedule import profile_order
from labctl.experiment.worker import validity
from labctl.experiment.worker.connection import HostConnection
from labctl.experiment.worker.hooks import RecordingHooks
from labctl.experiment.worker.progress import ProgressLog
from labctl.hosts.facts.read import read_facts
from labctl.model.results import HostState, Run
from labctl.text import pluralise
from labctl.toggles.switcher import ProfileSwitcher
from labctl.units import format_number
from labctl.workloads.base import Workload

MOST_CUTS = 4
"""In a row, of one round."""
_MOST_FAILURES = 2
_LONGEST_NAP_S = 2
_CUT_SHORT = "the run was cut short"


class RoundInterrupted(Exception):
    """The link or the host's state was lost in mid-round, so the round must be run again whole."""


@dataclass(frozen=True)
class HostSchedule:
    """What one host has to do."""

    profiles: Sequence[str]
    """The baseline first."""
    rounds: int
    seed: int
    position: int
    estimate_s: float


class Rounds:
    def __init__(
        self,
        course: HostSchedule,
        workloads: Sequence[Workload[Any]],
        custody: ProfileSwitcher,
        machines: Sequence[HostConnection],
        journal: ProgressLog,
        earlier: Sequence[Run],
        saved: Mapping[str, Any],
    ) -> None:
        """`machines` is the host, then any load host. `earlier` and `saved` are what a resumed experiment left."""
        self._course, self._workloads, self._custody = course, workloads, custody
        self._machines, self._journal = machines, journal
        self._host = machines[0].host
        self._rounds_done: int = saved.get("rounds_done", 0)
        self._given_up: dict[str, str] = dict(saved.get("given_up", {}))
        self._profile_failures: Counter[str] = Counter()
        self._attempts: Counter[int | None] = Counter({run.round: run.attempt for run in earlier})
        self._identities = {run.case: run.identity for run in reversed(earlier) if run.identity}
        self._measured = {(run.case, run.profile) for run in earlier if run.status == "ok"}
        self._errors: dict[tuple[str, str], list[str]] = {}
        self._last_error = ""
        self._pace: tuple[float, int] | None = None

    async def run(self, recover: Callable[[], Awaitable[None]]) -> None:
        """Raises if, at the end, some case has no figure under some profile."""
        cuts = blanks = 0
        while self._rounds_done < self._course.rounds:
            try:
                await self._calibrate()
                blanks = 0 if await self._round(self._rounds_done + 1) else blanks + 1
                cuts = 0
            except (RoundInterrupted, Unreachable) as error:
                cuts += 1
                if cuts == MOST_CUTS:
                    raise HostError(
                        f"round {self._rounds_done + 1} was cut {cuts} times; the last time: {error}"
                    ) from error
                self._journal.warn(f"round {self._rounds_done + 1} was cut, and is run again whole: {error}")
                await recover()
            if blanks == _MOST_FAILURES:
                # Such as a full disk: the rounds that are left are kept for a resume, not spent in seconds.
                raise RunFailed(f"every run of round {self._rounds_done + 1} failed, twice: {self._last_error}")
        gaps = [f"the profile {name} was given up: {why}" for name, why in self._given_up.items()]
        gaps += [
            f"{case} has no figure under {profile}: {errors[-1]}"
            for (case, profile), errors in self._errors.items()
            if (case, profile) not in self._measured and profile not in self._given_up
        ]
        if gaps:
            raise RunFailed(gaps[0] + (f" (and {len(gaps) - 1} more)" if gaps[1:] else ""))

    async def _calibrate(self) -> None:
        due = [it for it in self._workloads if it.calibrates]
        if due:
            await self._enter(self._course.profiles[0])
        for workload in due:
            self._journal.say(f"calibrating {workload.case}")
            try:
                await workload.calibrate(self._trial(None))
            except Exception as error:
                await self._require_intact(error)
                raise
            self._journal.recorder.set_value("kept", workload.context.saved_state)

    async def _round(self, round: int) -> bool:
        """A round that gave no figure at all is not done."""
        course, fruitful = self._course, False
        attempt = self._attempts[round] + 1
        per_round = len(course.profiles) * len(self._workloads)
        self._journal.advance(round=round, runs_done=(round - 1) * per_round, runs_total=course.rounds * per_round)
        self._pace = None if attempt > 1 else self._pace
        self._count(0)
        for profile in profile_order(course.profiles, round, course.seed, course.position):
            due = [it for it in self._workloads if not self._hopeless(it.case, profile)]
            state = await self._enter(profile) if due and profile not in self._given_up else None
            for workload in self._workloads:
                if state and workload in due and profile not in self._given_up:
                    run = Run(self._host.name, workload.case, profile, round, attempt, state=state)
                    fruitful |= await self._measure(workload, run, state)
                self._count(1)
        self._rounds_done += fruitful
        self._journal.recorder.set_value("rounds", {"rounds_done": self._rounds_done, "given_up": self._given_up})
        return fruitful

    async def _enter(self, profile: str) -> HostState | None:
        """None if the profile has been given up."""
        while profile not in self._given_up:
            _raise_if_stopped()
            self._journal.advance(step=f"setting up {profile}", profile=profile, verified=False, case="")
            try:
                state = await self._custody.apply_profile(profile)
            except ProfileFailed as error:
                self._profile_failed(profile, error)
                continue
            for machine in self._machines:
                await (machine.hold() if machine.host is self._host or machine.holding else machine.connect_and_lock(0))
            if self._custody.changes.changes_host:
                self._journal.note("facts", asdict(await read_facts(self._host)))
                self._journal.advance(verified=True)
            return state
        return None

    async def _measure(self, workload: Workload[Any], run: Run, state: HostState) -> bool:
        """The row is written first, as failed, so that whatever happens next never leaves a run that looks whole."""
        recorder = self._journal.recorder
        if self._attempts[run.round] < run.attempt:
            recorder.supersede(run.round or 0)
            self._attempts[run.round] = run.attempt
        params = workload.params.model_dump(mode="json")
        run = replace(run, status="failed", error=_CUT_SHORT, kind=workload.kind, params=params, started=time.time())
        run = replace(run, id=recorder.add_run(run))
        self._journal.advance(step="starting", case=run.case, run=run.id, unit=workload.unit)
        trial, slept_before = self._trial(run.id), _slept_s()
        try:
            try:
                finished = trial.finished(run, await workload.run(trial))
            except HistoryError:
                raise
            except Exception as error:
                _raise_if_stopped()
                await self._require_intact(error, state)
                run = self._failed(run, error)
            else:
                await self._require_intact(None, state)
                if self._host.is_local and _slept_s() - slept_before > _LONGEST_NAP_S:
                    raise RoundInterrupted("this machine slept in the middle of a run")
                run = self._succeeded(finished, workload)
        except RoundInterrupted as cut:
            run = replace(run, error=f"{_CUT_SHORT}: {cut}")
            raise
        except asyncio.CancelledError:
            run = replace(run, error=f"{_CUT_SHORT}: it was stopped")
            raise
        finally:
            self._journal.advance(run=None)
            recorder.add_run(replace(run, command=trial.command, ended=time.time()), trial.output)
        return run.status == "ok"

    def _succeeded(self, run: Run, workload: Workload[Any]) -> Run:
        first = self._identities.setdefault(run.case, run.identity)
        run = replace(run, warnings=(*run.warnings, *validity.identity_warnings(first, run.identity)))
        self._measured.add((run.case, run.profile))
        doubts = f" ({pluralise(len(run.warnings), 'warning')})" if run.warnings else ""
        figure = f"{format_number(run.metrics[run.headline].value)} {run.headline}"
        self._journal.log("result", f"{self._title(run)}: {figure}{doubts}")
        self._journal.note("kept", workload.context.saved_state)
        return run

    def _failed(self, run: Run, error: Exception) -> Run:
        reason = str(error)
        if not isinstance(error, LabError):
            traceback.print_exception(error)
            reason = f"{type(error).__name__}: {error}"
        self._journal.log("warning", f"{self._title(run)} failed: {reason}")
        self._last_error = reason
        self._errors.setdefault((run.case, run.profile), []).append(reason)
        if isinstance(error, ProfileFailed):
            self._profile_failed(run.profile, error)
        return replace(run, error=reason)

    async def _require_intact(self, error: Exception | None, state: HostState | None = None) -> None:
        """Raises Cut if the link or the profile did not last, since that explains any error and spoils any figure."""
        for machine in self._machines:
            if not (machine.holding if error is None else await machine.is_connected()):
                raise RoundInterrupted(f"the link to {machine.host.name} was lost") from error
        try:
            if state:
                await self._custody.check(state)
        except (ProfileFailed, Unreachable) as change:
            raise RoundInterrupted(str(change)) from change

    def _profile_failed(self, profile: str, error: ProfileFailed) -> None:
        self._profile_failures[profile] += 1
        if self._profile_failures[profile] < _MOST_FAILURES:
            self._journal.warn(f"the profile {profile} failed once, and is tried again: {error}")
        elif profile == self._course.profiles[0]:
            raise ProfileFailed(f"the baseline {profile} failed twice, so nothing can be compared: {error}") from error
        else:
            self._given_up[profile] = str(error)
            self._journal.warn(f"the profile {profile} failed twice, and is given up: {error}")
            if len(self._given_up) == len(self._course.profiles) - 1:
                raise ProfileFailed(
                    f"the profile {profile} was given up, and only the baseline is left: {error}"
                ) from error

    def _hopeless(self, case: str, profile: str) -> bool:
        """A case that has only ever failed is not left to fail all night."""
        return (case, profile) not in self._measured and len(self._errors.get((case, profile), ())) >= _MOST_FAILURES

    def _count(self, runs: int) -> None:
        """Move the progress on. The end is foretold by the plan, and by the pace once a whole profile has shown it."""
        progress, now = self._journal.progress, time.time()
        done = progress.runs_done + runs
        since, done_then = self._pace = self._pace or (now, done)
        each = self._course.estimate_s / progress.runs_total
        if done - done_then >= len(self._workloads):
            each = (now - since) / (done - done_then)
        self._journal.advance(runs_done=done, ends=now + each * (progress.runs_total - done))

    def _trial(self, run: int | None) -> RecordingHooks:
        return RecordingHooks(self._custody, [it.host for it in self._machines], self._journal, run)

    def _title(self, run: Run) -> str:
        return f"round {run.round}/{self._course.rounds}, {run.profile}, {run.case}"


def _slept_s() -> float:
    """Grows while this machine is suspended, since the monotonic clock then stands still."""
    return time.time() - time.monotonic()


def _raise_if_stopped() -> None:
    """An error while a stopped run is cleared away takes the place of its cancellation."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
