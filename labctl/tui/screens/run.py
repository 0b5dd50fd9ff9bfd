"""The run screen: one run's curve, cores and state, and the raw output of its load generator."""

import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.errors import LabError
from labctl.model.results import Run
from labctl.reports.host import run_blocks
from labctl.reports.render.text import RichBlocks
from labctl.tui.content import TextContent, Viewport
from labctl.tui.layouts import Layout, grid
from labctl.tui.panels import chart, cores
from labctl.tui.screens.base import BACK, FILTER, WIDE, ZOOM, BaseScreen
from labctl.tui.state.app_state import AppState
from labctl.tui.state.experiment_reader import ExperimentReader
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import matches, plain
from labctl.tui.widgets.live_panel import LivePanel
from labctl.tui.widgets.text_panel import TextPanel

_MAX_OUTPUT_LINES = 5000


class RunScreen(BaseScreen[None]):
    """Shows one of an experiment's runs, and steps through the others."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("comma", "step_run(-1)", "Show the previous run", show=False),
        Binding("full_stop", "step_run(1)", "run", key_display=", .", tooltip="Show the next run"),
        ZOOM,
        Binding("y", "copy", "copy command", tooltip="Copy the command that generated the load"),
        FILTER,
        BACK,
    ]

    def __init__(self, state: AppState, experiment_id: int, runs: Sequence[Run], run_id: int) -> None:
        super().__init__(
            state,
            LivePanel("chart", lambda viewport: chart.draw(self._run_snapshot, viewport), number=1),
            LivePanel("cores", lambda viewport: cores.draw(self._run_snapshot, viewport), number=2),
            TextPanel("output", self._draw_output, number=3, filterable=True),
            TextPanel("state", self._draw_state, number=4),
        )
        self._runs = runs
        self._zoomed = False
        self._reader = ExperimentReader(state.history, experiment_id)
        self._reader.refresh(selected_host="")
        self._load_run([run.id for run in runs].index(run_id))

    def location(self) -> str:
        return f"#{self._reader.id}, run {self._index + 1} of {len(self._runs)}"

    def current_layout(self) -> Layout:
        if self._zoomed:
            return grid(self.current_panel.area)
        if self.app.size.width >= WIDE:
            return grid("chart cores", "chart state", "output state", columns=(3, 2), rows=("auto", 1, 2))
        return grid("chart cores", "output state")

    def auto_heights(self) -> Mapping[str, int]:
        sample = self._run_snapshot.host.cores
        return {"cores": 6 + (len(sample.cpus) if sample else 0)}

    def action_step_run(self, step: int) -> None:
        try:
            self._load_run(max(0, min(len(self._runs) - 1, self._index + step)))
        except LabError as error:
            self.notify(str(error), severity="warning")
        for panel in self.panels.values():
            panel.redraw()
        self.update()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.update()

    def action_back(self) -> None:
        if self._zoomed and not self.current_panel.filter:
            self.action_zoom()
        else:
            super().action_back()

    def action_copy(self) -> None:
        self.copy_command(self._runs[self._index].command)

    def _load_run(self, index: int) -> None:
        run = self._runs[index]
        host = self._reader.host_during(run.host, run)
        snapshot = Snapshot(time.time(), (host,), host, self._reader.experiment_view(run.host, run.id))
        self._output = self.state.history.output(run.id)
        self._index, self._run_snapshot = index, snapshot

    def _draw_output(self, viewport: Viewport) -> TextContent:
        command, palette = self._runs[self._index].command, viewport.palette
        lines = [line for line in self._output.splitlines() if matches(viewport.filter, line)]
        if len(lines) > _MAX_OUTPUT_LINES:
            half = _MAX_OUTPUT_LINES // 2
            lines[half:-half] = [f"… {len(lines) - 2 * half:,} more lines, which a filter also searches …"]
        body = [plain(f"$ {command}", palette.accent)] if command and not viewport.filter else []
        if lines:
            body.append(plain("\n".join(lines)))
        return TextContent("Raw output", body or [plain("There is no output to show.", palette.faint)])

    def _draw_state(self, viewport: Viewport) -> TextContent:
        blocks = run_blocks(self._runs[self._index])
        return TextContent("Results and state", [RichBlocks(blocks, viewport.palette.report_styles())])
