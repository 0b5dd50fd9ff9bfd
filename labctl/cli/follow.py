"""Following a running experiment on stderr until it ends, and stopping it on Ctrl-C."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from labctl.analysis.host_groups import MANY_HOSTS
from labctl.analysis.wording import join_names
from labctl.cli import terminal
from labctl.errors import HistoryError, Stopped
from labctl.history.store import History
from labctl.model.experiment import Experiment, LogLine
from labctl.operations.experiments import stop_experiment

_POLL_S = 0.5
_SHARED_LOG_S = 5
"""The log of many hosts is read this seldom, so that more of them share each line."""
_MAX_HOSTS_NAMED = 3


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


def follow(history: History, id: int, *, after: int = 0, stop: bool = False, only_watch: bool = False) -> None:
    """Show an experiment's progress until it ends, starting after the log line with the id `after`.

    The first Ctrl-C, or `stop`, asks the worker to stop. The next one raises Stopped, and leaves the worker to finish.
    With `only_watch`, the first one raises Stopped, and the experiment goes on.
    """
    stop_requested = False
    next_log_read = 0.0
    with _count_interrupts(1 if stop else 0) as interrupts, _open_display(history) as display:
        while True:
            if interrupts.count and only_watch:
                raise Stopped(f"no longer waiting; experiment {id} goes on, and `labctl stop {id}` ends it")
            if interrupts.count and not stop_requested:
                stop_requested = _request_stop(history, id, display)
            if interrupts.count > 1:
                raise Stopped(f"experiment {id} will stop and restore by itself; `labctl stop {id}` waits for it")
            experiment = history.experiment(id, brief=True)
            if experiment.status != "running" or time.monotonic() >= next_log_read:
                next_log_read = time.monotonic() + (_SHARED_LOG_S if len(experiment.hosts) > MANY_HOSTS else 0)
                if lines := history.log(id, after=after, commands=False):
                    after = lines[-1].id
                for text in format_log(lines, len(experiment.hosts)):
                    display.log(text)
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


def format_log(lines: Sequence[LogLine], host_count: int) -> list[str]:
    """Return the log as text. Among many hosts, those that did the same share a line, without their results."""
    if host_count <= MANY_HOSTS:
        return [_format_log_line(line, name_host=host_count > 1) for line in lines]
    alike: dict[tuple[str, str], list[LogLine]] = {}
    for line in lines:
        text = f"measured {line.text.rpartition(': ')[0]}" if line.kind == "result" else line.text
        alike.setdefault((line.kind, text), []).append(line)
    texts = []
    for (_, text), same in alike.items():
        hosts = list(dict.fromkeys(line.host for line in same))
        names = ", ".join(hosts) if same[0].kind == "warning" else join_names(hosts, _MAX_HOSTS_NAMED)
        texts.append(_format_log_line(replace(same[0], host=names, text=text), name_host=True))
    return texts


def _format_log_line(line: LogLine, *, name_host: bool) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(line.time))
    host = f"{line.host}: " if name_host else ""
    level = "warning: " if line.kind == "warning" else ""
    return f"{clock} {host}{level}{line.text}"
