"""One run: its curve, its cores, the host's state, and the generator's raw output."""

import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.errors import LabError
from labctl.history.store import History
from labctl.hosts.facts.vulnerabilities import classify
from labctl.model.results import Run
from labctl.tui.layouts import Layout, grid
from labctl.tui.panels import chart, cores
from labctl.tui.screens.base import BACK, FILTER, WIDE, BaseScreen
from labctl.tui.state.experiment_reader import ExperimentReader
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import Line, PanelContent, Viewport, cell, matches, span, wrapped
from labctl.tui.widgets.panel import PanelView
from labctl.units import format_duration, format_number

_MOST_OUTPUT_LINES = 5000


class RunPage(BaseScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("comma", "step(-1)", "run", tooltip="Show the run before"),
        Binding("full_stop", "step(1)", "run", tooltip="Show the next run"),
        Binding("z,enter", "zoom", "zoom", tooltip="Give the pane the whole screen, or take it back"),
        Binding("y", "copy", "copy command", tooltip="Copy the command that made the load"),
        FILTER,
        BACK,
    ]

    def __init__(self, history: History, experiment: int, runs: Sequence[Run], shown: int) -> None:
        super().__init__(
            PanelView("chart", lambda pad: chart.draw(self._past, pad), number=1),
            PanelView("cores", lambda pad: cores.draw(self._past, pad), number=2),
            PanelView("output", self._draw_output, number=3, filters=True),
            PanelView(
                "state", lambda pad: PanelContent("Figures and state", _state(self._runs[self._at], pad)), number=4
            ),
        )
        self._history, self._watch, self._runs = history, ExperimentReader(history, experiment), runs
        self._zoomed = False
        self._watch.refresh("")
        self._load([it.id for it in runs].index(shown))

    def place(self) -> str:
        return f"#{self._watch.id}, run {self._at + 1} of {len(self._runs)}"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        if self._zoomed:
            return grid(self.current.id or ""), {}
        if self.app.size.width >= WIDE:
            wanted = {"cores": 6 + len(self._past.host.cores.cpus if self._past.host.cores else ())}
            return grid("chart cores", "chart state", "output state", columns=(3, 2), rows=("auto", 1, 2)), wanted
        return grid("chart cores", "output state", columns=(1, 1), rows=(1, 1)), {}

    def action_step(self, step: int) -> None:
        try:
            self._load(max(0, min(len(self._runs) - 1, self._at + step)))
        except LabError as error:
            self.labctl.say(str(error), warning=True)
        for pane in self.panes.values():
            pane.redraw()
        self.update()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.update()

    def action_back(self) -> None:
        if self._zoomed and not self.current.filter:
            self.action_zoom()
        else:
            super().action_back()

    def action_copy(self) -> None:
        self.labctl.copy(self._runs[self._at].command)

    def _load(self, at: int) -> None:
        run = self._runs[at]
        view = self._watch.view_during(run.host, run)
        self._past = Snapshot(time.time(), (view,), view, self._watch.standing(run.host, run.id))
        self._at, self._output = at, self._history.output(run.id)

    def _draw_output(self, pad: Viewport) -> PanelContent:
        command, ink = self._runs[self._at].command, pad.ink
        texts = [it for it in self._output.splitlines() if matches(pad.filter, it)]
        half = _MOST_OUTPUT_LINES // 2
        if len(texts) > _MOST_OUTPUT_LINES:
            texts[half:-half] = [f"… {len(texts) - 2 * half:,} more lines, which a filter searches too …"]
        lines = (
            wrapped(command, pad.width, ink.accent, lead=[span("$ ", ink.faint)]) if command and not pad.filter else []
        )
        lines += [line for it in texts for line in wrapped(it, pad.width)]
        return PanelContent("Raw output", lines or wrapped("There is none.", pad.width, ink.faint))


def _state(run: Run, pad: Viewport) -> list[Line]:
    ink, width, state = pad.ink, pad.width, run.state
    took = f", {format_duration(run.ended - run.started)}" if run.started and run.ended else ""
    where = f"round {run.round}, attempt {run.attempt}" if run.round else "not in a round"
    lines = wrapped(f"{run.profile} on {run.host}: {run.status}; {where}{took}", width, ink.bold)
    lines += wrapped(run.error, width, ink.bad) if run.error else []
    lines += [line for it in run.warnings for line in wrapped(it, width, ink.warn, lead=[span("! ", ink.warn)])]
    parts: dict[str, Mapping[str, object]] = {
        "Metrics": {name: format_number(it.value) for name, it in run.metrics.items()}
    }
    if state:
        parts["Host"] = {
            "toggles": " ".join(f"{name}={value}" for name, value in state.toggles.items()) or "none",
            "not verified": ", ".join(state.unverified),
            "open to": ", ".join(state.exposed),
            "kernel": state.kernel,
            "cmdline": state.cmdline,
        }
        parts["Vulnerabilities"] = {
            name: text for name, text in state.vulnerabilities.items() if classify(text) != "not_affected"
        }
    parts |= {"Parameters": run.params, "Held the same for all runs": run.identity}
    for title, values in parts.items():
        shown = {name: str(value) for name, value in values.items() if value not in (None, "", [], {})}
        lines += [[], [span(title, ink.key)]] if shown else []
        margin = max(map(len, shown), default=0) + 2
        for name, text in shown.items():
            if margin + min(len(text), 24) <= width:
                lines += wrapped(text, width, lead=[cell(name, margin, ink.faint)])
            else:
                lines += [[span(name, ink.faint)], *wrapped(text, width, lead=[span("  ")])]
    return lines
