"""The line on which a filter is typed. The pane follows each key."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from labctl.tui.widgets.panel import PanelView


class FilterLine(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "keep", "keep the filter"),
        Binding("escape", "drop", "clear it"),
        Binding("up", "move(-1)", "Up", show=False),
        Binding("down", "move(1)", "Down", show=False),
    ]

    def __init__(self, pane: PanelView) -> None:
        super().__init__(pane.filter, placeholder=f"words to look for in {pane.id}", compact=True)
        self._pane = pane
        self.cursor_blink = False

    def on_input_changed(self) -> None:
        self._apply()

    def on_blur(self) -> None:
        if self.app.app_focus and self.screen.focused is not self:
            self.remove()

    def action_move(self, step: int) -> None:
        self._pane.action_move(step)

    def action_keep(self) -> None:
        self._apply()
        self.screen.set_focus(self._pane)

    def action_drop(self) -> None:
        self.value = ""
        self.action_keep()

    def _apply(self) -> None:
        if self._pane.filter != self.value.strip():
            self._pane.filter = self.value.strip()
            self._pane.rewind()
