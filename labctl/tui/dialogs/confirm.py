"""A question that is answered with a button."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button

from labctl.reports.blocks import Block
from labctl.tui.dialogs.base import Dialog
from labctl.tui.text import plain


class ConfirmDialog(Dialog):
    """Returns the label of the chosen answer. Cancel has the focus, so that one stray key never agrees."""

    DEFAULT_CSS = """
    ConfirmDialog #buttons { height: 1; align-horizontal: right; }
    ConfirmDialog Button { margin-left: 2; }
    """
    AUTO_FOCUS = "#cancel"
    HINT = "tab, then enter, chooses; ↑ ↓ scroll; esc cancels"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "app.focus_next"),
        Binding("left", "app.focus_previous"),
        Binding("up,k", "scroll_text(-1)"),
        Binding("down,j", "scroll_text(1)"),
        Binding("pageup", "scroll_text(-10)"),
        Binding("pagedown", "scroll_text(10)"),
    ]

    def __init__(
        self, title: str, body: str | Sequence[Block], *answers: str, cancel: str = "Cancel", dangerous: bool = False
    ) -> None:
        super().__init__(title, body, dangerous=dangerous)
        self._answers, self._cancel = answers, cancel

    def controls(self) -> Iterable[Widget]:
        cancel = Button(plain(self._cancel), id="cancel", compact=True)
        answers = [Button(plain(answer), name=answer, compact=True) for answer in self._answers]
        yield Horizontal(cancel, *answers, id="buttons")

    def action_scroll_text(self, lines: int) -> None:
        for text in self.query("#text"):
            text.scroll_relative(y=lines, animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button.name)
