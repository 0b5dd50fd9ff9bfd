"""The report screen: one experiment's full report, and the list of its runs."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar

from rich.segment import Segment
from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from labctl.analysis.summary import Summary
from labctl.errors import LabError
from labctl.model.experiment import Experiment
from labctl.model.results import Run
from labctl.operations.results import load_summary
from labctl.reports.render.text import RichBlocks
from labctl.reports.report import full_report
from labctl.text import pluralise
from labctl.tui.columns import Column, Row
from labctl.tui.content import TableContent, TextContent, Viewport
from labctl.tui.dialogs.choice import ChoiceDialog
from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER, WIDE
from labctl.tui.screens.experiment_base import EXPERIMENT_KEYS, ExperimentScreen
from labctl.tui.screens.run import RunScreen
from labctl.tui.state.app_state import AppState
from labctl.tui.text import matches, span
from labctl.tui.theme import Palette
from labctl.tui.widgets.table_panel import TablePanel
from labctl.tui.widgets.text_panel import TextPanel
from labctl.units import format_number

_COLUMNS = (
    Column("round", right=True),
    Column("host", min_width=8),
    Column("profile", min_width=12),
    Column("case", min_width=12),
    Column("result", right=True),
    Column("status", min_width=10),
)


async def open_report(app: App[Any], state: AppState, id: int) -> None:
    """Load an experiment and open its report. Run it as a task, so that a failure to load is shown in a dialog."""
    app.push_screen(ReportScreen(state, load_summary(state.history, id)))


class ReportScreen(ExperimentScreen):
    """Follows a running experiment, and can compare against another baseline."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_run", "open run", tooltip="Go to the runs, then to one's curve, cores and output"),
        Binding("b", "baseline", "baseline", tooltip="Compare against another profile (labctl report --baseline)"),
        *EXPERIMENT_KEYS,
        FILTER,
        BACK,
    ]

    def __init__(self, state: AppState, summary: Summary) -> None:
        self._runs = TablePanel("runs", self._draw_runs, number=2)
        super().__init__(state, TextPanel("report", self._draw_report, number=1), self._runs)
        self._summary = summary
        self._summary_version: object = None

    def location(self) -> str:
        return f"report #{self._summary.experiment.id}"

    def current_layout(self) -> Layout:
        if self.app.size.width >= WIDE:
            return grid("report runs", columns=(5, 3))
        return grid("report", "runs", rows=("auto", 1) if self.current_panel is self._runs else (1, "auto"))

    def experiment(self) -> Experiment:
        return self._summary.experiment

    def action_conditions(self) -> Mapping[str, object]:
        has_other_profile = len(self.experiment().profile_names) > 1
        return {**super().action_conditions(), "open_run": self._summary.runs, "baseline": has_other_profile}

    def refresh_panels(self) -> None:
        """Load the summary again if a run has ended, or if the status, the note or the baseline has changed."""
        history, id = self.state.history, self.experiment().id
        with contextlib.suppress(LabError):
            runs_done = [progress.runs_done for progress in history.progress(id).values()]
            version = (history.experiment(id, brief=True), runs_done, self.baseline)
            if self._summary_version not in (None, version):
                self._summary = load_summary(history, id, self.baseline)
                for panel in self.panels.values():
                    panel.redraw()
            self._summary_version = version

    def on_table_panel_row_clicked(self) -> None:
        self.action_open_run()

    @work
    async def action_baseline(self) -> None:
        options = {name: name for name in self.experiment().profile_names}
        text = "This changes only the report on the screen. The experiment keeps its own baseline."
        if name := await self.app.push_screen_wait(ChoiceDialog("Compare against", options, text)):
            self.baseline = name
            self.update()

    def action_open_run(self) -> None:
        if self.current_panel is not self._runs:
            self.focus_panel("runs")
        elif key := self._runs.cursor_key:

            async def open_run() -> None:
                self.app.push_screen(RunScreen(self.state, self.experiment().id, self._summary.runs, int(key)))

            self.run_task("opening the run", open_run)

    def _draw_report(self, viewport: Viewport) -> TextContent:
        experiment, palette = self.experiment(), viewport.palette
        report = RichBlocks(full_report([self._summary]), palette.report_styles(), charts=palette.braille)
        return TextContent(f"#{experiment.id} {experiment.name}", [report], f"against {self._summary.baseline}")

    def _draw_runs(self, viewport: Viewport) -> TableContent:
        runs = self._summary.runs
        several_hosts = len({run.host for run in runs}) > 1
        several_cases = len({run.case for run in runs}) > 1
        rows: dict[str, Row] = {}
        for run in runs:
            status = _status_cell(run, viewport.palette)
            if matches(viewport.filter, run.host, run.profile, run.case, status.text):
                headline = run.metrics.get(run.headline)
                rows[str(run.id)] = [
                    span(str(run.round or "-")),
                    span(run.host if several_hosts else ""),
                    span(run.profile),
                    span(run.case if several_cases else ""),
                    span(format_number(headline.value) if headline else "-"),
                    status,
                ]
        count = pluralise(len(rows), "run")
        return TableContent("Runs", _COLUMNS, rows, count, summary=f"{count}; enter lists them")


def _status_cell(run: Run, palette: Palette) -> Segment:
    text = f"{run.status}, {pluralise(len(run.warnings), 'warning')}" if run.warnings else run.status
    if run.status == "failed":
        return span(text, palette.bad)
    return span(text, palette.good if text == "ok" else palette.warning)
