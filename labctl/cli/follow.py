"""Following a running experiment on stderr until it ends, and stopping it on Ctrl-C."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from labctl.cli import terminal
from labctl.errors import HistoryError, Stopped
from labctl.history.store import History
from labctl.model.experiment import Experiment, LogLine
from labctl.operations.experiments import stop_experiment

_POLL_S = 0.5


class Display(Protocol):
    """Shows an experiment's progress."""

    def log(self, text: str) -> None:
        """Print a line that stays on the screen."""

    def update(self, experiment: Experiment) -> None:
        """Show where each host stands now."""


class _PlainDisplay:
    """Shows only the log, for a pipe or a file."""

    def log(self, text: str) -> None:
        terminal.print_status(text)

    def update(self, experiment: Experiment) -> None:
        pass


@dataclass
class _Interrupts:
    """How many times the user has asked to stop."""

    count: int

    def add(self, *_: object) -> None:
        self.count += 1


def follow(history: History, id: int, *, after: int = 0, stop: bool = False) -> None:
    """Show an experiment's progress until it ends, starting after the log line with the id `after`.

    The first Ctrl-C, or `stop`, asks the worker to stop. The next one raises Stopped, and leaves the worker to finish.
    """
    stop_requested = False
    with _count_interrupts(1 if stop else 0) as interrupts, _open_display(history) as display:
        while True:
            if interrupts.count and not stop_requested:
                stop_requested = _request_stop(history, id, display)
            if interrupts.count > 1:
                raise Stopped(f"experiment {id} will stop and restore by itself; `labctl stop {id}` waits for it")
            experiment = history.experiment(id, brief=True)
            for line in history.log(id, after=after, commands=False):
                display.log(_format_log_line(line, name_host=len(experiment.hosts) > 1))
                after = line.id
            display.update(experiment)
            if experiment.status != "running":
                return
            time.sleep(_POLL_S)


@contextlib.contextmanager
def _count_interrupts(initial: int) -> Iterator[_Interrupts]:
    interrupts = _Interrupts(initial)
    previous_handler = signal.signal(signal.SIGINT, interrupts.add)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _open_display(history: History) -> contextlib.AbstractContextManager[Display]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext(_PlainDisplay())
    from labctl.cli.progress import LiveDisplay  # imports rich, which a pipe doesn't need

    return LiveDisplay(history)


def _request_stop(history: History, id: int, display: Display) -> bool:
    """Ask the worker to stop, and return whether the request could be written."""
    try:
        stop_experiment(history, id)
    except HistoryError as error:
        display.log(f"The stop could not be requested yet: {error}")
        return False
    display.log("Stopping, and restoring whatever was changed. Press Ctrl-C to leave without waiting for that.")
    return True


def _format_log_line(line: LogLine, *, name_host: bool) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(line.time))
    host = f"{line.host}: " if name_host else ""
    level = "warning: " if line.kind == "warning" else ""
    return f"{clock} {host}{level}{line.text}"
