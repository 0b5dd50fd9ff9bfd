"""A question that is answered with a line of text."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static

from labctl.errors import LabError
from labctl.text import printable
from labctl.tui.dialogs.base import Dialog
from labctl.tui.text import matches, plain


class InputDialog(Dialog):
    """Returns a text that `check` accepts. A LabError from `check` is shown, and the text stays to be corrected."""

    DEFAULT_CSS = "InputDialog #error { color: $error; text-style: bold; display: none; }"
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "suggest(-1)"), Binding("down", "suggest(1)")]

    def __init__(
        self,
        title: str,
        text: str,
        value: str = "",
        *,
        check: Callable[[str], object],
        suggestions: Iterable[str] = (),
    ) -> None:
        super().__init__(title, text)
        self._check = check
        self._suggestions = list(suggestions)
        self._listed: list[str] = []
        self._input = Input(printable(value), placeholder="type here", compact=True)
        self._input.cursor_blink = False
        self._error = Static(id="error")
        self._list = OptionList(compact=True)
        self._list.can_focus = False

    def controls(self) -> Iterable[Widget]:
        self._list_suggestions(self._suggestions)
        return self._input, self._error, self._list

    def action_suggest(self, step: int) -> None:
        """Put the next or the previous suggestion into the input."""
        if not self._listed:
            return
        if self._list.highlighted is None:
            index = 0 if step > 0 else len(self._listed) - 1
        else:
            index = (self._list.highlighted + step) % len(self._listed)
        self._list.highlighted = index
        with self._input.prevent(Input.Changed):
            self._input.value = self._listed[index]
        self._input.select_all()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.value in self._suggestions:
            self._list_suggestions(self._suggestions)
        else:
            self._list_suggestions([text for text in self._suggestions if matches(event.value, text)])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._submit(self._listed[event.option_index])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._submit(event.value.strip())

    def _list_suggestions(self, suggestions: list[str]) -> None:
        self._listed = suggestions
        self._list.set_options(map(plain, suggestions))
        self._list.highlighted = None
        self._list.display = bool(suggestions)

    def _submit(self, value: str) -> None:
        try:
            self._check(value)
        except LabError as error:
            self._error.update(plain(str(error)))
            self._error.display = True
        else:
            self.answer(value)
