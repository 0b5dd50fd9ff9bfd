"""Asking the questions of a login in dialogs."""

import asyncio
from typing import Any

from textual.app import App
from textual.screen import Screen


class DialogPrompter:
    """The TUI's `Prompter`. Several hosts may ask at once, so it shows one dialog at a time."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._lock = asyncio.Lock()

    async def confirm(self, question: str) -> bool:
        """Ask whether to trust an unknown host key."""
        from labctl.tui.dialogs.confirm import ConfirmDialog

        return bool(await self._ask(ConfirmDialog("Unknown host key", question, "Trust it")))

    async def secret(self, question: str) -> str | None:
        """Ask for a password or a passphrase. Return None if the user cancels."""
        from labctl.tui.dialogs.password import PasswordDialog

        dialog = PasswordDialog(question)
        return None if await self._ask(dialog) is None else dialog.field.text

    async def _ask(self, dialog: Screen[str | None]) -> str | None:
        """Wait for the answer, and close the dialog if the login is cancelled.

        `push_screen_wait` only works in a Textual worker, and the host monitor's tasks are none.
        """
        answers: asyncio.Queue[str | None] = asyncio.Queue()
        async with self._lock:
            self._app.push_screen(dialog, answers.put_nowait)
            try:
                return await answers.get()
            except asyncio.CancelledError:
                if self._app.is_running and dialog in self._app.screen_stack[-1:]:
                    self._app.pop_screen()
                raise
