"""The line on which a filter is typed."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from labctl.tui.widgets.panel import Panel


class FilterLine(Input):
    """Filters a panel at each key, and removes itself when it loses the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "keep", "keep the filter"),
        Binding("escape", "drop", "clear it"),
        Binding("up", "move(-1)", "Up", show=False),
        Binding("down", "move(1)", "Down", show=False),
    ]

    def __init__(self, panel: Panel) -> None:
        super().__init__(panel.filter, placeholder=f"words to look for in {panel.area}", compact=True)
        self._panel = panel
        self.cursor_blink = False

    def on_input_changed(self) -> None:
        self._panel.set_filter(self.value.strip())

    def on_blur(self) -> None:
        if self.app.app_focus and self.screen.focused is not self:
            self.remove()

    def action_move(self, step: int) -> None:
        self._panel.action_move(step)

    def action_keep(self) -> None:
        self._panel.set_filter(self.value.strip())
        self.screen.set_focus(self._panel.focus_target)

    def action_drop(self) -> None:
        self.value = ""
        self.action_keep()
