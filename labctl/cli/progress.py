"""The live progress display on a terminal: a line for each running host, below the experiment's log."""

import time
from typing import Self

import rich.progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from labctl.history.store import History
from labctl.model.experiment import Experiment, Progress
from labctl.text import pluralise, printable, sparkline
from labctl.units import format_duration, format_number

_SPARKLINE_SECONDS = 15
_MAX_HOST_LINES = 12


class LiveDisplay:
    """Draws on stderr inside a `with` block, and removes its live lines at the end."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._bars = rich.progress.Progress(
            _text_column("{task.description}", "bold", max_width=20),
            rich.progress.BarColumn(bar_width=8),
            _text_column("{task.fields[round]}"),
            _text_column("{task.fields[time_left]}"),
            _text_column("{task.fields[activity]}", "bold", ratio=1),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            expand=True,
        )
        self._rows = [self._bars.add_task("", visible=False) for _ in range(_MAX_HOST_LINES + 1)]

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def log(self, text: str) -> None:
        """Print a line above the live ones."""
        self._bars.console.print(Text(printable(text)), soft_wrap=True)

    def update(self, experiment: Experiment) -> None:
        """Redraw the line of each running host. Those beyond the limit share the last line."""
        by_host = self._history.progress(experiment.id)
        running = {
            record.host: by_host.get(record.host, Progress())
            for record in experiment.hosts
            if record.status == "running"
        }
        for row in self._rows:
            self._bars.update(row, visible=False)
        for row, (host, progress) in zip(self._rows[:-1], running.items(), strict=False):
            self._bars.update(
                row,
                visible=True,
                description=printable(host),
                completed=progress.runs_done,
                total=progress.runs_total or 1,
                round=f"{progress.round}/{experiment.rounds}" if progress.round else "",
                time_left=_time_left(progress),
                activity=printable(self._activity(progress)),
            )
        if others := list(running.values())[_MAX_HOST_LINES:]:
            self._bars.update(
                self._rows[-1],
                visible=True,
                description=pluralise(len(others), "more host"),
                completed=sum(progress.runs_done for progress in others),
                total=sum(progress.runs_total for progress in others) or 1,
                round="",
                time_left="",
                activity="",
            )
        self._bars.refresh()

    def _activity(self, progress: Progress) -> str:
        """Return the profile, the recent throughput and the present step, such as `no-pti ✓  141.2k tps ▆▇█`.

        The number comes before the sparkline, so that a narrow terminal still shows it.
        """
        parts = []
        if progress.profile:
            parts.append(f"{progress.profile} ✓" if progress.verified else progress.profile)
        samples = self._history.samples(progress.run, last=_SPARKLINE_SECONDS) if progress.run else []
        if samples:
            rates = [sample.rate for sample in samples]
            parts.append(f"{format_number(rates[-1])} {progress.unit} {sparkline(rates)}")
        if not samples or progress.step != "measuring":
            parts.append(progress.step)
        return "  ".join(parts)


def _text_column(
    template: str, style: str = "none", *, max_width: int | None = None, ratio: int | None = None
) -> rich.progress.TextColumn:
    """Return a one-line column. Markup is off, because the text comes from users and hosts."""
    column = Column(no_wrap=True, overflow="ellipsis", max_width=max_width, ratio=ratio)
    return rich.progress.TextColumn(template, style=style, markup=False, table_column=column)


def _time_left(progress: Progress) -> str:
    return f"{format_duration(max(0, progress.ends - time.time()))} left" if progress.ends else ""
