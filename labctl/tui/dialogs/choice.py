"""A question that is answered from a list."""

from collections.abc import Iterable, Mapping

from textual.widget import Widget
from textual.widgets import OptionList

from labctl.tui.dialogs.base import Dialog
from labctl.tui.text import plain


class ChoiceDialog(Dialog):
    """Returns the key of the chosen option."""

    HINT = "enter chooses; esc cancels"

    def __init__(self, title: str, options: Mapping[str, str], text: str = "") -> None:
        """`options` has the label for each key."""
        super().__init__(title, text)
        self._options = options

    def controls(self) -> Iterable[Widget]:
        yield OptionList(*map(plain, self._options.values()), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(list(self._options)[event.option_index])
