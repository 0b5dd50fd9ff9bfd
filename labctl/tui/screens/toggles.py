"""Picking toggles, for a profile or to apply by hand, beside what they would do."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.errors import LabError
from labctl.toggles.catalogue.lookup import TOGGLES
from labctl.toggles.planning.records import ToggleOption
from labctl.toggles.profiles import toggles_from
from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER, WIDE, BaseScreen
from labctl.tui.screens.dialogs import InputDialog
from labctl.tui.text import Column, Line, PanelContent, Viewport, matches, span, table, wrapped
from labctl.tui.widgets.panel import PanelView

_COLUMNS = (
    Column("toggle", least=16),
    Column("now", least=7),
    Column("wanted", least=8),
    Column("way", spare=1),
    Column("", least=20, spare=2),
)


@dataclass(frozen=True)
class Preview:
    """What the choices so far would do."""

    text: str
    warnings: Sequence[str] = ()
    refusals: Sequence[str] = ()
    command: str = ""

    def drawing(self, pad: Viewport) -> PanelContent:
        ink, width = pad.ink, pad.width
        lines = [line for it in self.refusals for line in wrapped(it, width, ink.bad, lead=[span("✗ ", ink.bad)])]
        for text in self.text.split("\n"):
            style = ink.bad if "exposes the host" in text or "UNSUPPORTED" in text else None
            lines += wrapped(text, width, ink.bold if "reboot" in text and text[:1] != " " else style)
        lines += [line for it in self.warnings for line in wrapped(it, width, ink.warn, lead=[span("! ", ink.warn)])]
        foot = wrapped(self.command, width, ink.accent, lead=[span("$ ", ink.faint)]) if self.command else []
        if len(foot) > max(1, pad.height // 3):
            lines, foot = lines + foot, []
        return PanelContent("Plan", lines, [span("refused", ink.bad)] if self.refusals else [], foot=foot)


def written(toggles: Mapping[str, str]) -> str:
    """As `-p` takes them."""
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in toggles.items())


class TogglePicker(BaseScreen[dict[str, str] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,right,l", "step(1)", "choose", tooltip="Step to the toggle's next value"),
        Binding("left,h", "step(-1)", "Step to the value before", show=False),
        Binding("e", "type", "type a value", tooltip="Type a value, such as kernel words or a size"),
        Binding("x,delete", "clear", "clear", tooltip="Leave the toggle as it is on the host"),
        Binding("enter", "accept", "accept", tooltip="Go on with these toggles; nothing is changed yet"),
        FILTER,
        BACK,
    ]

    def __init__(
        self,
        title: str,
        offers: Sequence[ToggleOption],
        chosen: Mapping[str, str],
        preview: Callable[[Mapping[str, str]], Preview],
        *,
        by_hand: bool = False,
    ) -> None:
        super().__init__(PanelView("toggles", self._draw_toggles, filters=True), PanelView("plan", self._draw_plan))
        if by_hand:
            reason = "it holds only for a server that labctl starts, so use it in an experiment"
            offers = [replace(it, supported=False, reason=reason) if it.via == "process" else it for it in offers]
        self._offers = {it.name: it for it in sorted(offers, key=lambda it: not it.supported)}
        self._title, self._chosen, self._preview = title, dict(chosen), preview

    def place(self) -> str:
        return "toggles"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        if self.app.size.width >= WIDE:
            return grid("toggles plan", columns=(2, 1)), {}
        return grid("toggles", "plan", rows=(3, 2)), {}

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        offer = self._offer()
        return {
            "step": lambda: offer and offer.supported,
            "type": lambda: offer and offer.supported,
            "clear": lambda: offer and offer.name in self._chosen,
            "accept": lambda: self._chosen,
        }

    def renew(self) -> None:
        self.panes["toggles"].redraw()

    def on_pane_moved(self) -> None:
        self.update()

    def action_step(self, step: int) -> None:
        if not (offer := self._offer()):
            return
        if not offer.values:
            self.action_type()
            return
        # The host's present value comes last, so that the first press asks for a change.
        values = [None, *sorted(offer.values, key=lambda it: it == offer.current)]
        at = values.index(self._chosen.get(offer.name)) if self._chosen.get(offer.name) in values else 0
        self._set(offer.name, values[(at + step) % len(values)])

    def action_clear(self) -> None:
        if offer := self._offer():
            self._set(offer.name, None)

    def action_type(self) -> None:
        if not (offer := self._offer()):
            return

        def checked(value: str) -> str:
            return toggles_from([f"{offer.name}={value}"])[offer.name]

        def typed(value: str | None) -> None:
            if value:
                self._set(offer.name, checked(value))

        text = "\n".join(filter(None, [offer.summary, TOGGLES[offer.name].free_form]))
        ask = InputDialog(offer.name, text, self._chosen.get(offer.name, ""), check=checked, suggestions=offer.values)
        self.app.push_screen(ask, typed)

    def action_accept(self) -> None:
        self.dismiss(self._chosen)

    def _offer(self) -> ToggleOption | None:
        return self._offers.get(self.panes["toggles"].row or "")

    def _set(self, name: str, value: str | None) -> None:
        if value is None:
            self._chosen.pop(name, None)
        else:
            self._chosen[name] = value
        self.panes["plan"].redraw()
        self.update()

    def _draw_toggles(self, pad: Viewport) -> PanelContent:
        ink = pad.ink
        shown = [it for it in self._offers.values() if matches(pad.filter, it.name, it.via, it.summary)]
        rows = []
        for it in shown:
            grey = None if it.supported else ink.faint
            wanted = span(self._chosen[it.name], ink.key) if it.name in self._chosen else span("-", ink.faint)
            about = it.summary if it.supported else it.reason
            cells = [
                span(it.name, grey),
                span(it.current or "", grey),
                wanted if it.supported else span("can't", grey),
            ]
            rows.append([*cells, span(it.via, ink.faint), span(about, grey)])
        head, lines = table(_COLUMNS, rows, pad.width - 2, ink.faint)
        offer = self._offer() if self._offer() in shown else next(iter(shown), None)
        note = span(f"{sum(it.supported for it in self._offers.values())} can be switched here", ink.faint)
        return PanelContent(self._title, lines, [note], [head], _details(offer, pad), [it.name for it in shown])

    def _draw_plan(self, pad: Viewport) -> PanelContent:
        if not self._chosen:
            hint = "Space chooses a value. What it would do shows here; nothing is changed before you confirm."
            return PanelContent("Plan", wrapped(hint, pad.width, pad.ink.faint))
        try:
            return self._preview(self._chosen).drawing(pad)
        except LabError as error:
            return Preview("", refusals=[str(error)]).drawing(pad)


def _details(offer: ToggleOption | None, pad: Viewport) -> list[Line]:
    """Always as high, so that the list doesn't jump."""
    height = 3 if pad.height < 20 else 5
    lines: list[Line] = [[span("─" * pad.width, pad.ink.frame)]]
    if offer and offer.supported:
        values = ", ".join(offer.values) or TOGGLES[offer.name].free_form
        lines += wrapped(f"{offer.summary}. Takes {values}.", pad.width)
    elif offer:
        lines += wrapped(f"Not here: {offer.reason}.", pad.width, pad.ink.warn) + wrapped(offer.summary, pad.width)
    return (lines + [[]] * height)[:height]
