"""A question for a password or a passphrase."""

from collections.abc import Iterable

from textual.widget import Widget
from textual.widgets import Input

from labctl.tui.dialogs.base import Dialog


class PasswordDialog(Dialog):
    """Returns the secret exactly as it was typed, and never shows it."""

    AUTO_FOCUS = "Input"

    def __init__(self, question: str) -> None:
        super().__init__("Log in", f"{question}\nIt is kept in memory only.")

    def controls(self) -> Iterable[Widget]:
        secret = Input(password=True, placeholder="type here", compact=True)
        secret.cursor_blink = False
        yield secret

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.answer(event.value)
