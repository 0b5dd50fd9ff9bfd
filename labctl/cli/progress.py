"""Showing a running experiment on stderr: a live line for each host on a terminal, plain lines elsewhere."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from labctl.cli import terminal
from labctl.errors import HistoryError, Stopped
from labctl.history.store import History
from labctl.model.experiment import Experiment, Progress
from labctl.text import printable, sparkline
from labctl.units import format_duration, format_number

_POLL_S = 0.5
_SPARK_SECONDS = 20
_MOST_LIVE_LINES = 12

Draw = Callable[[Sequence[str], Callable[[], Sequence[str]]], None]
"""Takes the lines to keep, and a way to get those that the next call replaces."""


def follow(history: History, id: int, *, after: int = 0, stop: bool = False) -> None:
    """Until the experiment ends. Ctrl-C asks it to stop; once that has been asked, Ctrl-C only lets go."""
    presses = int(stop)
    asked = False

    def pressed(*_: object) -> None:
        nonlocal presses
        presses += 1

    before = signal.signal(signal.SIGINT, pressed)
    try:
        with _display() as draw:
            while True:
                news: list[str] = []
                if presses and not asked:
                    asked = _ask_to_stop(history, id, news)
                if presses > 1:
                    raise Stopped(
                        f"experiment {id} is left to stop and restore by itself; `labctl stop {id}` waits for it"
                    )
                experiment = history.experiment(id, brief=True)
                for line in history.log(id, after=after, commands=False):
                    after = line.id
                    host = f"{line.host}: " if len(experiment.hosts) > 1 else ""
                    warning = "warning: " if line.kind == "warning" else ""
                    news.append(f"{time.strftime('%H:%M:%S', time.localtime(line.time))} {host}{warning}{line.text}")
                draw(news, lambda experiment=experiment: _live_lines(history, experiment))  # type: ignore[misc]
                if experiment.status != "running":
                    return
                time.sleep(_POLL_S)
    finally:
        signal.signal(signal.SIGINT, before)


def _ask_to_stop(history: History, id: int, news: list[str]) -> bool:
    try:
        history.request_stop(id)
    except HistoryError as error:
        news.append(f"can't ask it to stop yet: {error}")
        return False
    news.append("Stopping, and restoring whatever was changed. Ctrl-C now only stops the waiting.")
    return True


@contextlib.contextmanager
def _display() -> Iterator[Draw]:
    def plain(news: Sequence[str], _: object) -> None:
        for line in news:
            terminal.say(line)

    if not sys.stderr.isatty():
        yield plain
        return

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def rich(news: Sequence[str], current: Callable[[], Sequence[str]]) -> None:
        for line in news:
            live.console.print(Text(printable(line)), soft_wrap=True)
        text = Text(printable("\n".join(current())), style="bold", no_wrap=True, overflow="ellipsis")
        live.update(text, refresh=True)

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield rich


def _live_lines(history: History, experiment: Experiment) -> list[str]:
    progress = history.progress(experiment.id)
    hosts = [host.host for host in experiment.hosts if host.status == "running"]
    lines = [_live_line(history, experiment, host, progress.get(host, Progress())) for host in hosts[:_MOST_LIVE_LINES]]
    return lines + [f"and {len(hosts) - _MOST_LIVE_LINES} more hosts"] * bool(hosts[_MOST_LIVE_LINES:])


def _live_line(history: History, experiment: Experiment, host: str, now: Progress) -> str:
    parts = [host, f"{now.round}/{experiment.rounds}" if now.round else "", now.profile + " ✓" * now.verified]
    samples = history.samples(now.run, last=_SPARK_SECONDS) if now.run else []
    if samples:
        parts.append(f"{sparkline([it.rate for it in samples])} {format_number(samples[-1].rate)} {now.unit}")
    parts.append("" if now.step == "measuring" and samples else now.step)
    if now.ends:
        parts.append(f"{format_duration(max(0, now.ends - time.time()))} left")
    return "  ".join(filter(None, parts))
