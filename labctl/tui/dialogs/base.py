"""What all dialogs share: a box with a title, a text that scrolls, and a hint about the keys."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from labctl.reports.blocks import Block
from labctl.reports.render.text import RichBlocks
from labctl.tui.text import plain
from labctl.tui.theme import palette_for


class Dialog(ModalScreen[str | None]):
    """Returns the user's answer, or None if the user cancels."""

    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog #box {
        width: 96; max-width: 96%; height: auto; padding: 0 1;
        background: $background; border: round $primary;
        border-title-style: bold; border-subtitle-color: $faint;
    }
    Dialog #box.dangerous { border: heavy $error; }
    Dialog #text { height: auto; max-height: 68vh; margin-bottom: 1; }
    Dialog OptionList { max-height: 40vh; background: $background; }
    Dialog OptionList:focus { background-tint: transparent; }
    Dialog OptionList > .option-list--option-highlighted { color: $background; background: $primary; }
    Dialog OptionList:nocolor > .option-list--option-highlighted { text-style: bold underline !important; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]
    HINT = "enter accepts; esc cancels"

    def __init__(self, title: str, body: str | Sequence[Block], *, dangerous: bool = False) -> None:
        """A `dangerous` dialog has a heavy red border."""
        super().__init__()
        self._heading, self._body, self._dangerous = title, body, dangerous

    @abstractmethod
    def controls(self) -> Iterable[Widget]:
        """Return the widgets below the text."""

    def compose(self) -> ComposeResult:
        with Vertical(id="box", classes="dangerous" if self._dangerous else "") as box:
            box.border_title, box.border_subtitle = plain(self._heading), plain(self.HINT)
            if self._body:
                yield VerticalScroll(self._body_widget(), id="text", can_focus=False)
            yield from self.controls()

    def answer(self, value: str | None) -> None:
        """Close the dialog with this answer. A second answer, as from a double click, is ignored."""
        if self.is_active:
            self.dismiss(value)

    def _body_widget(self) -> Static:
        if isinstance(self._body, str):
            return Static(plain(self._body))
        return Static(RichBlocks(self._body, palette_for(self.app.theme).report_styles()))
