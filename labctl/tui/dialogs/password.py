"""A question for a password or a passphrase.

Textual reports a crash with the local variables of every frame, and its `Input`, that widget's messages and a dialog's
answer all pass their text through such variables. So the secret is kept in an attribute, which no report prints.
"""

from collections.abc import Iterable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Static

from labctl.tui.dialogs.base import Dialog


class SecretField(Static, can_focus=True):
    """Collects what is typed or pasted, and shows a dot for each character."""

    DEFAULT_CSS = "SecretField { height: 1; background: $surface; } SecretField.empty { color: $text-disabled; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("backspace", "erase_last", show=False),
        Binding("ctrl+u,ctrl+w", "erase_all", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def on_mount(self) -> None:
        self._show()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return character is not None and character.isprintable()

    def on_key(self, event: events.Key) -> None:
        if event.character and event.is_printable:
            event.stop()
            self.text += event.character
            self._show()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self.text += "".join(event.text.splitlines()[:1])
        event.text = ""  # a report would print the event
        self._show()

    def action_erase_last(self) -> None:
        self.text = self.text[:-1]
        self._show()

    def action_erase_all(self) -> None:
        self.text = ""
        self._show()

    def _show(self) -> None:
        self.set_class(not self.text, "empty")
        self.update("•" * len(self.text) or "type here")


class PasswordDialog(Dialog):
    """Answers with an empty string when the user has entered the secret, which is then in `field.text`."""

    AUTO_FOCUS = "SecretField"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", show=False)]

    def __init__(self, question: str) -> None:
        super().__init__("Log in", f"{question}\nIt is kept in memory only.")
        self.field = SecretField()

    def controls(self) -> Iterable[Widget]:
        yield self.field

    def action_accept(self) -> None:
        self.answer("")
