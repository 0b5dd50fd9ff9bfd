"""One experiment's whole report, beside its runs."""

import contextlib
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from labctl.analysis.summary import Summary, load_summary
from labctl.errors import LabError
from labctl.model.experiment import Experiment
from labctl.reports.render.text import report_text
from labctl.text import pluralise
from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER, WIDE
from labctl.tui.screens.dialogs import ChoiceDialog
from labctl.tui.screens.experiment_base import ExperimentPage
from labctl.tui.screens.run import RunPage
from labctl.tui.text import Column, Line, PanelContent, Viewport, matches, span, table
from labctl.tui.widgets.panel import PanelView
from labctl.units import format_number

if TYPE_CHECKING:
    from labctl.tui.app import LabApp

_COLUMNS = (
    Column("round", right=True),
    Column("host", least=8),
    Column("profile", least=12),
    Column("case", least=12),
    Column("figure", right=True),
    Column("status", least=10),
)
_VERDICTS = re.compile(r"((?<=  )(?:slower|faster|negligible|inconclusive)|NOT restored|[Pp]rovisional)\b")


def open_report(app: "LabApp", id: int) -> None:
    async def opened() -> None:
        app.push_screen(ReportPage(load_summary(app.lab.history, id)))

    app.attempt("opening the report", opened)


def report_lines(text: str, pad: Viewport) -> list[Line]:
    """A plain-text report, with its headings and verdicts picked out."""
    ink, texts = pad.ink, text.split("\n")
    styles = {"slower": ink.bad, "faster": ink.good, "negligible": ink.accent, "NOT restored": ink.bad}
    lines: list[Line] = []
    for text, below in zip(texts, [*texts[1:], ""], strict=True):
        if re.fullmatch("=+|-+", below) and len(below) == len(text):
            lines.append([span(text, ink.key)])
        elif re.fullmatch("[-= ]+", text):
            lines.append([span(text.replace("-", "─").replace("=", "═"), ink.frame)])
        else:
            parts = enumerate(_VERDICTS.split(text))
            lines.append([span(part, styles.get(part, ink.warn) if at % 2 else None) for at, part in parts])
    return lines


class ReportPage(ExperimentPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_run", "open run", tooltip="To the runs, then to one's curve, cores, state and output"),
        Binding("b", "baseline", "baseline", tooltip="Compare against another profile (labctl report --baseline)"),
        FILTER,
        BACK,
    ]

    def __init__(self, summary: Summary) -> None:
        super().__init__(
            PanelView("report", self._draw_report, number=1), PanelView("runs", self._draw_runs, number=2, filters=True)
        )
        self._summary = summary
        self._seen: object = None

    def place(self) -> str:
        return f"report #{self._summary.experiment.id}"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        if self.app.size.width >= WIDE:
            return grid("report runs", columns=(5, 3)), {}
        return grid("report", "runs", rows=("auto", 1) if self.current.id == "runs" else (1, "auto")), {}

    def experiment(self) -> Experiment:
        return self._summary.experiment

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        own = {"open_run": lambda: self._summary.runs, "baseline": lambda: self.experiment().profile_names[1:]}
        return {**super().conditions(), **own}

    def renew(self) -> None:
        history, id = self.labctl.lab.history, self.experiment().id
        with contextlib.suppress(LabError):
            seen = (
                history.experiment(id, brief=True),
                [it.runs_done for it in history.progress(id).values()],
                self.baseline,
            )
            if self._seen not in (None, seen):
                self._summary = load_summary(history, id, self.baseline)
                for pane in self.panes.values():
                    pane.redraw()
            self._seen = seen

    def action_baseline(self) -> None:
        def chosen(name: str | None) -> None:
            self.baseline = name or self.baseline
            self.update()

        names = self.experiment().profile_names
        text = "For this report only; the experiment keeps its own."
        self.app.push_screen(ChoiceDialog("Compare against", {it: it for it in names}, text), chosen)

    def action_open_run(self) -> None:
        if self.current.id != "runs":
            self.focus_on("runs")
        elif row := self.current.row:
            app = self.labctl

            async def opened() -> None:
                app.push_screen(RunPage(app.lab.history, self.experiment().id, self._summary.runs, int(row)))

            app.attempt("opening the run", opened)

    def _draw_report(self, pad: Viewport) -> PanelContent:
        it = self.experiment()
        text = report_text([self._summary], pad.width, charts=pad.ink.braille)
        return PanelContent(f"#{it.id} {it.name}", report_lines(text, pad), [span(f"against {self._summary.baseline}")])

    def _draw_runs(self, pad: Viewport) -> PanelContent:
        ink, runs = pad.ink, self._summary.runs
        if pad.height <= 1:
            return PanelContent("Runs", [[span(f"{pluralise(len(runs), 'run')}; enter lists them", ink.faint)]])
        hosts, cases = len({it.host for it in runs}) > 1, len({it.case for it in runs}) > 1
        rows = {}
        for run in runs:
            status = f"{run.status}, {pluralise(len(run.warnings), 'warning')}" if run.warnings else run.status
            style = ink.bad if run.status == "failed" else ink.good if status == "ok" else ink.warn
            figure = format_number(run.metrics[run.headline].value) if run.headline in run.metrics else "-"
            row = [span(str(run.round or "-")), span(run.host * hosts), span(run.profile), span(run.case * cases)]
            if matches(pad.filter, run.host, run.profile, run.case, status):
                rows[str(run.id)] = [*row, span(figure), span(status, style)]
        head, lines = table(_COLUMNS, list(rows.values()), pad.width - 2, ink.faint)
        return PanelContent("Runs", lines, [span(pluralise(len(rows), "run"), ink.faint)], [head], rows=list(rows))
