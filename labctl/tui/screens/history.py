"""All experiments, with the short report of the one under the cursor."""

import contextlib
import time
from collections.abc import Mapping
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.analysis.summary import load_summary
from labctl.analysis.wording import join_names
from labctl.errors import LabError
from labctl.model.experiment import Experiment
from labctl.reports.render.text import report_text
from labctl.text import pluralise
from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER
from labctl.tui.screens.experiment_base import ExperimentPage
from labctl.tui.screens.report import open_report, report_lines
from labctl.tui.text import Column, PanelContent, Viewport, matches, span, table, wrapped
from labctl.tui.widgets.panel import PanelView
from labctl.units import format_duration

_COLUMNS = (
    Column("#", right=True),
    Column("started", spare=1),
    Column("took", spare=4, right=True),
    Column("recipe", least=12),
    Column("hosts", least=8),
    Column("profiles", least=16, spare=3),
    Column("status"),
    Column("note", least=10, spare=2),
)
_SIDE_BY_SIDE = 180
_SETTLE_S = 0.1
_MOST_ROWS = 1000
_NEWEST = 50
"""How many are read again at each tick, to follow their status."""


class HistoryPage(ExperimentPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "report", tooltip="Open its whole report and its runs (labctl report ID)"),
        FILTER,
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__(
            PanelView("experiments", self._draw_list, filters=True), PanelView("answer", self._draw_answer)
        )
        self._experiments: dict[int, Experiment] = {}
        self._answered: Experiment | None = None
        self._read_at = 0.0

    def place(self) -> str:
        return "history"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        if self.app.size.width >= _SIDE_BY_SIDE:
            return grid("experiments answer", columns=(6, 5)), {}
        return grid("experiments", "answer", rows=("auto", 1)), {"experiments": len(self._experiments) + 3}

    def experiment(self) -> Experiment | None:
        return self._experiments.get(int(self.panes["experiments"].row or 0))

    def renew(self) -> None:
        if self._read_at == self.scene.now:
            return
        self._read_at, history, fresh = self.scene.now, self.labctl.lab.history, []
        with contextlib.suppress(LabError):
            fresh += history.experiments(limit=_NEWEST if self._experiments else None)
            fresh += [history.experiment(it.id, brief=True)] if (it := self.experiment()) else []
        if any(self._experiments.get(it.id) != it for it in fresh):
            self._experiments = dict(sorted((self._experiments | {it.id: it for it in fresh}).items(), reverse=True))
            self.panes["experiments"].redraw()
            self._answer()

    def on_pane_moved(self) -> None:
        """The report waits until the cursor rests."""
        self.update()
        resting_on = self.experiment()
        self.set_timer(_SETTLE_S, lambda: self._answer() if self.experiment() is resting_on else None)

    def action_open(self) -> None:
        if it := self.experiment():
            open_report(self.labctl, it.id)

    def _answer(self) -> None:
        if self._answered != self.experiment():
            self._answered = self.experiment()
            self.panes["answer"].rewind()

    def _draw_list(self, pad: Viewport) -> PanelContent:
        ink, rows = pad.ink, {}
        styles = {"done": ink.good, "running": ink.accent, "stopped": ink.warn}
        for it in self._experiments.values():
            status: str = "imported" if it.imported else it.status
            if it.status != "running" and not all(host.restored for host in it.hosts):
                status += ", NOT restored"
            hosts, started = (
                [host.host for host in it.hosts],
                time.strftime("%Y-%m-%d %H:%M", time.localtime(it.started)),
            )
            if matches(pad.filter, f"#{it.id}", started, it.name, *hosts, *it.profile_names, status, it.note):
                took = format_duration(it.ended - it.started) if it.ended and not it.imported else ""
                row = [span(str(it.id), ink.bold), span(started, ink.faint), span(took, ink.faint), span(it.name)]
                row += [span(join_names(hosts, 3)), span(", ".join(it.profile_names), ink.faint)]
                rows[str(it.id)] = [
                    *row,
                    span(status, styles.get(status, None if it.imported else ink.bad)),
                    span(it.note),
                ]
            if len(rows) == _MOST_ROWS:
                break
        head, lines = table(_COLUMNS, list(rows.values()), pad.width - 2, ink.faint)
        total = pluralise(len(self._experiments), "experiment")
        note = total if len(rows) == len(self._experiments) else f"{len(rows):,} of {total}; / filters"
        return PanelContent("History", lines, [span(note, ink.faint)], [head] if rows else [], rows=list(rows))

    def _draw_answer(self, pad: Viewport) -> PanelContent:
        it = self._answered
        if not it:
            text = "" if self._experiments else "There is no experiment yet. Go back with esc; n then starts one."
            return PanelContent("Answer", wrapped(text, pad.width, pad.ink.faint))
        try:
            text = report_text([load_summary(self.labctl.lab.history, it.id)], pad.width, brief=pad.height < 35)
        except LabError as error:
            return PanelContent(f"#{it.id}", wrapped(str(error), pad.width, pad.ink.bad))
        return PanelContent(f"#{it.id} {it.name}", report_lines(text, pad))
