"""The history screen: all experiments, and the report of the one under the cursor."""

import contextlib
import time
from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType

from labctl.analysis.status import unrestored_label
from labctl.analysis.wording import join_names
from labctl.errors import LabError
from labctl.model.experiment import Experiment
from labctl.operations.results import load_summary
from labctl.reports.render.text import RichBlocks
from labctl.reports.report import brief_report, full_report
from labctl.text import pluralise
from labctl.tui.columns import Column, Row
from labctl.tui.content import TableContent, TextContent, Viewport
from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER
from labctl.tui.screens.experiment_base import EXPERIMENT_KEYS, ExperimentScreen
from labctl.tui.screens.report import open_report
from labctl.tui.state.app_state import AppState
from labctl.tui.text import matches, plain, span
from labctl.tui.theme import Palette
from labctl.tui.widgets.table_panel import TablePanel
from labctl.tui.widgets.text_panel import TextPanel
from labctl.units import format_duration

_COLUMNS = (
    Column("#", right=True),
    Column("started", drop_priority=1),
    Column("took", drop_priority=4, right=True),
    Column("recipe", min_width=12),
    Column("hosts", min_width=8),
    Column("profiles", min_width=16, drop_priority=3),
    Column("status"),
    Column("note", min_width=10, drop_priority=2),
)
_MIN_WIDTH_SIDE_BY_SIDE = 180
_MIN_HEIGHT_FOR_FULL_REPORT = 35
_REPORT_DELAY_S = 0.1
_MAX_ROWS = 1000
_REREAD_COUNT = 50
"""How many of the newest experiments are read again at each refresh, to follow their status."""


class HistoryScreen(ExperimentScreen):
    """Lists the experiments, newest first."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_report", "report", tooltip="Open its full report and its runs (labctl report ID)"),
        *EXPERIMENT_KEYS,
        FILTER,
        BACK,
    ]

    def __init__(self, state: AppState) -> None:
        self._list = TablePanel("experiments", self._draw_list)
        self._preview = TextPanel("answer", self._draw_preview)
        super().__init__(state, self._list, self._preview)
        self._experiments: dict[int, Experiment] = {}
        self._previewed: Experiment | None = None
        self._read_at = 0.0

    def location(self) -> str:
        return "history"

    def current_layout(self) -> Layout:
        if self.app.size.width >= _MIN_WIDTH_SIDE_BY_SIDE:
            return grid("experiments answer", columns=(6, 5))
        return grid("experiments", "answer", rows=("auto", 1))

    def auto_heights(self) -> Mapping[str, int]:
        return {"experiments": len(self._experiments) + 3}

    def experiment(self) -> Experiment | None:
        return self._experiments.get(int(self._list.cursor_key or 0))

    def action_conditions(self) -> Mapping[str, object]:
        return {**super().action_conditions(), "open_report": self.experiment()}

    def refresh_panels(self) -> None:
        if self._read_at == self.snapshot.now:
            return
        self._read_at = self.snapshot.now
        latest = self._read_experiments()
        if any(self._experiments.get(id) != experiment for id, experiment in latest.items()):
            self._experiments = dict(sorted((self._experiments | latest).items(), reverse=True))
            self._list.redraw()
            self._update_preview()

    def on_panel_cursor_moved(self) -> None:
        """Show the experiment's report once the cursor has rested on it, since loading one takes a moment."""
        self.update()
        key = self._list.cursor_key

        def update_if_still_there() -> None:
            if self._list.cursor_key == key:
                self._update_preview()

        self.set_timer(_REPORT_DELAY_S, update_if_still_there)

    def on_table_panel_row_clicked(self) -> None:
        self.action_open_report()

    def action_open_report(self) -> None:
        if experiment := self.experiment():
            self.run_task("opening the report", partial(open_report, self.app, self.state, experiment.id))

    def _read_experiments(self) -> dict[int, Experiment]:
        """Read all experiments the first time, and after that the newest ones and the selected one."""
        history, experiments = self.state.history, []
        with contextlib.suppress(LabError):
            experiments += history.experiments(limit=_REREAD_COUNT if self._experiments else None)
            if selected := self.experiment():
                experiments.append(history.experiment(selected.id, brief=True))
        return {experiment.id: experiment for experiment in experiments}

    def _update_preview(self) -> None:
        if self._previewed != self.experiment():
            self._previewed = self.experiment()
            self._preview.reset()

    def _draw_list(self, viewport: Viewport) -> TableContent:
        rows: dict[str, Row] = {}
        for experiment in self._experiments.values():
            row = _row(experiment, viewport.palette)
            hosts = [record.host for record in experiment.hosts]
            if matches(viewport.filter, f"#{experiment.id}", *hosts, *(cell.text for cell in row)):
                rows[str(experiment.id)] = row
            if len(rows) == _MAX_ROWS:
                break
        total = pluralise(len(self._experiments), "experiment")
        note = total if len(rows) == len(self._experiments) else f"{len(rows):,} of {total}; / filters"
        return TableContent("History", _COLUMNS, rows, note)

    def _draw_preview(self, viewport: Viewport) -> TextContent:
        experiment, palette = self._previewed, viewport.palette
        if not experiment:
            text = "" if self._experiments else "There is no experiment yet. Press esc, and then n to start one."
            return TextContent("Report", [plain(text, palette.faint)])
        title = f"#{experiment.id} {experiment.name}"
        try:
            summary = load_summary(self.state.history, experiment.id)
        except LabError as error:
            return TextContent(title, [plain(str(error), palette.bad)])
        make_report = full_report if viewport.height >= _MIN_HEIGHT_FOR_FULL_REPORT else brief_report
        return TextContent(title, [RichBlocks(make_report([summary]), palette.report_styles(), charts=False)])


def _row(experiment: Experiment, palette: Palette) -> Row:
    took = ""
    if experiment.ended and not experiment.imported:
        took = format_duration(experiment.ended - experiment.started)
    return [
        span(str(experiment.id), palette.bold),
        span(time.strftime("%Y-%m-%d %H:%M", time.localtime(experiment.started)), palette.faint),
        span(took, palette.faint),
        span(experiment.name),
        span(join_names([record.host for record in experiment.hosts], 3)),
        span(", ".join(experiment.profile_names), palette.faint),
        _status_cell(experiment, palette),
        span(experiment.note),
    ]


def _status_cell(experiment: Experiment, palette: Palette) -> Segment:
    if experiment.imported:
        return span("imported")
    if label := unrestored_label(*experiment.hosts):
        return span(f"{experiment.status}, {label}", palette.bad)
    return span(experiment.status, palette.for_status(experiment.status))
