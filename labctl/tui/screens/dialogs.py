"""Questions over a screen. Escape cancels each, and the safe answer has the focus."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, OptionList, Static

from labctl.errors import LabError
from labctl.text import printable
from labctl.tui.text import matches, wrapped

_WIDTH = 96


def _plain(text: str) -> Content:
    return Content(printable(text))


class Dialog(ModalScreen[str | None]):
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog #box {
        width: 96; max-width: 96%; height: auto; padding: 0 1;
        background: $background; border: round $primary;
        border-title-style: bold; border-subtitle-color: $foreground 60%;
    }
    Dialog #box.grave { border: heavy $error; }
    Dialog #text { height: auto; max-height: 68vh; margin-bottom: 1; scrollbar-size-vertical: 1; }
    Dialog #problem { color: $error; text-style: bold; display: none; }
    Dialog #buttons { height: 1; align-horizontal: right; }
    Dialog Button { margin-left: 2; }
    Dialog OptionList { max-height: 40vh; background: $background; scrollbar-size-vertical: 1; }
    Dialog OptionList > .option-list--option-highlighted {
        text-style: bold reverse !important; color: $primary !important; background: $background !important;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel")]
    HINT = ""

    def __init__(self, title: str, text: str, *, grave: bool = False) -> None:
        super().__init__()
        self.heading, self.text, self._grave = title, text, grave

    @abstractmethod
    def controls(self) -> Iterable[Widget]: ...

    def compose(self) -> ComposeResult:
        # Wrapped here, since Textual would not keep a line's indentation.
        lines = wrapped(self.text, min(_WIDTH, self.app.size.width * 96 // 100) - 5)
        body = Static(_plain("\n".join(line[0].text for line in lines)))
        text = [VerticalScroll(body, id="text", can_focus=False)] if self.text else []
        box = Vertical(*text, *self.controls(), id="box", classes="grave" if self._grave else "")
        box.border_title, box.border_subtitle = _plain(self.heading), _plain(self.HINT)
        yield box


class ConfirmDialog(Dialog):
    """Gives the answer that was chosen. Agreeing takes two keys, so that it never happens by a slip."""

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

    def __init__(self, title: str, text: str, *answers: str, cancel: str = "Cancel", grave: bool = False) -> None:
        super().__init__(title, text, grave=grave)
        self._answers, self._cancel = answers, cancel

    def controls(self) -> Iterable[Widget]:
        buttons = [Button(_plain(self._cancel), id="cancel", compact=True)]
        buttons += [Button(_plain(it), name=it, compact=True) for it in self._answers]
        yield Horizontal(*buttons, id="buttons")

    def action_scroll_text(self, lines: int) -> None:
        for text in self.query("#text"):
            text.scroll_relative(y=lines, animate=False)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if self.is_active:
            self.dismiss(event.button.name)


class ChoiceDialog(Dialog):
    """Gives the key of the option that was chosen."""

    HINT = "enter chooses; esc cancels"

    def __init__(self, title: str, options: Mapping[str, str], text: str = "") -> None:
        super().__init__(title, text)
        self._options = options

    def controls(self) -> Iterable[Widget]:
        yield OptionList(*(Text(printable(it)) for it in self._options.values()), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(list(self._options)[event.option_index])


class InputDialog(Dialog):
    """Gives a line of text that `check` has let through; its LabError is shown, and the text is kept."""

    AUTO_FOCUS = "Input"
    HINT = "enter accepts; esc cancels"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "suggest(-1)"), Binding("down", "suggest(1)")]

    def __init__(
        self,
        title: str,
        text: str,
        value: str = "",
        *,
        check: Callable[[str], object] = lambda value: None,
        suggestions: Iterable[str] = (),
        secret: bool = False,
    ) -> None:
        super().__init__(title, text)
        self._check, self._secret = check, secret
        self._suggestions = self._offered = list(suggestions)
        self._input = Input(printable(value), password=secret, placeholder="type here", compact=True)
        self._problem = Static(id="problem")
        self._list = OptionList(compact=True)
        self._list.can_focus = self._input.cursor_blink = False

    def controls(self) -> Iterable[Widget]:
        self._offer(self._suggestions)
        return self._input, self._problem, self._list

    def action_suggest(self, step: int) -> None:
        if self._offered:
            at = self._list.highlighted
            self._list.highlighted = at = (min(step, 0) if at is None else at + step) % len(self._offered)
            with self._input.prevent(Input.Changed):
                self._input.value = self._offered[at]
            self._input.select_all()

    def on_input_changed(self, event: Input.Changed) -> None:
        untouched = event.value in self._suggestions
        self._offer([it for it in self._suggestions if untouched or matches(event.value, it)])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._submit(self._offered[event.option_index])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._submit(event.value if self._secret else event.value.strip())

    def _offer(self, offered: list[str]) -> None:
        self._offered = offered
        self._list.set_options(Text(printable(it)) for it in offered)
        self._list.highlighted, self._list.display = None, bool(offered)

    def _submit(self, value: str) -> None:
        try:
            self._check(value)
        except LabError as error:
            self._problem.update(_plain(str(error)))
            self._problem.display = True
        else:
            if self.is_active:
                self.dismiss(value)
