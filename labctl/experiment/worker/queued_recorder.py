"""Writing to the history without waiting for another writer, such as an import, which would stall every host."""

import asyncio
import contextlib
import copy
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from labctl.errors import HistoryError
from labctl.history.database import HistoryBusy
from labctl.history.store import History
from labctl.history.writer import Recorder, set_planned_rounds
from labctl.model.experiment import DrainState, LogKind, Progress
from labctl.model.results import CoreSample, Run, Sample, Status

_RETRY_S = 0.05
_LONGEST_WAIT_S = 600
"""How long a host, which may be unprotected, waits between two runs for the history."""


class QueuedRecorder:
    """A `Recorder` whose writes wait in memory, in their order, while the history is busy.

    If a write that had to wait fails, those after it are dropped, and every later call but `end` raises its error.
    """

    def __init__(self, history: History, experiment: int, host: str) -> None:
        self._history = history
        self._db = history.db
        self._experiment = experiment
        self._host = host
        self._recorder = Recorder(history, experiment, host)
        self._queue: deque[Callable[[], object]] = deque()
        self._error: HistoryError | None = None

    async def start_run(self, run: Run) -> int:
        """Store a run that is about to start, after all earlier writes, and return its id."""
        ids: list[int] = []
        self._write(lambda: ids.append(self._recorder.add_run(run)))
        await self.flush()
        return ids[0]

    async def flush(self) -> None:
        """Wait until all writes so far are in the history."""
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while self._queue:
            if time.monotonic() > deadline:
                raise HistoryError(f"another program kept the history {self._db.path} locked for 10 minutes; close it")
            await asyncio.sleep(_RETRY_S)
        if self._error:
            raise self._error

    async def end(self, status: Status, error: str | None, *, restored: bool) -> None:
        """Store all that is queued and then the host's end, however long the history stays busy."""
        await self._wait_for_empty_queue()
        if self._error:
            status, error, self._error = "failed", error or str(self._error), None
        self._write(partial(self._recorder.end, status, error, restored=restored))
        await self._wait_for_empty_queue()
        await self.flush()

    def add_run(self, run: Run, output: str = "") -> None:
        """Store a run that has ended."""
        self._write(partial(self._recorder.add_run, run, output))

    def supersede(self, round: int) -> None:
        """Mark the successful runs of earlier attempts at a round as superseded."""
        self._write(partial(self._recorder.supersede, round))

    def add_samples(self, run: int, samples: Iterable[Sample], at: float) -> None:
        """Store samples that arrived at the time `at`."""
        self._write(partial(self._recorder.add_samples, run, list(samples), at))

    def add_cores(self, machine: str, run: int | None, sample: CoreSample) -> None:
        """Store one CPU sample."""
        self._write(partial(self._recorder.add_cores, machine, run, sample))

    def add_reboot(self, seconds: float) -> None:
        """Store how long a reboot took."""
        self._write(partial(self._recorder.add_reboot, seconds))

    def log(self, kind: LogKind, text: str, machine: str | None = None) -> None:
        """Add a line to the log, with the present time."""
        self._write(partial(self._recorder.log, kind, text, machine, time.time()))

    def set_progress(self, progress: Progress) -> None:
        """Store the host's progress."""
        self._write(partial(self._recorder.set_progress, progress))

    def set_value(self, name: str, value: object) -> None:
        """Store a named JSON value as it is now."""
        self._write(partial(self._recorder.set_value, name, copy.deepcopy(value)))

    def set_warnings(self, warnings: Iterable[str]) -> None:
        """Replace the host's warnings."""
        self._write(partial(self._recorder.set_warnings, list(warnings)))

    def set_drain(self, state: DrainState) -> None:
        """Record how far the host has been drained."""
        self._write(partial(self._recorder.set_drain, state))

    def set_planned_rounds(self, rounds: int) -> None:
        """Record how many rounds the host is to run."""
        self._write(partial(set_planned_rounds, self._history, self._experiment, {self._host: rounds}))

    async def set_restored(self, restored: bool) -> None:
        """Record whether the host is as labctl found it, and wait until that is on the disk."""
        self._write(partial(self._recorder.set_restored, restored))
        await self.flush()

    def _write(self, write: Callable[[], object]) -> None:
        if self._error:
            raise self._error
        if not self._queue:
            with contextlib.suppress(HistoryBusy), self._db.without_waiting():
                write()
                return
            asyncio.get_running_loop().call_later(_RETRY_S, self._write_queued)
        self._queue.append(write)

    def _write_queued(self) -> None:
        """Make the oldest queued write, and schedule the next try. Other work runs between two writes."""
        delay_s = 0.0
        try:
            with self._db.without_waiting():
                self._queue[0]()
            self._queue.popleft()
        except HistoryBusy:
            delay_s = _RETRY_S
        except Exception as error:
            self._error = HistoryError(str(error))
            self._queue.clear()
        if self._queue:
            asyncio.get_running_loop().call_later(delay_s, self._write_queued)

    async def _wait_for_empty_queue(self) -> None:
        while self._queue:
            await asyncio.sleep(_RETRY_S)
