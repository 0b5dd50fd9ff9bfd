"""Using the TUI as a user does: pressing keys, and reading the screen."""

import asyncio
import contextlib
import time

from textual import events
from textual.color import TRANSPARENT
from textual.notifications import Notify
from textual.renderables.background_screen import BackgroundScreen
from textual.widgets import DataTable, Input

from labctl.history.store import History
from labctl.tui.app import LabApp
from labctl.tui.dialogs.password import SecretField
from labctl.tui.state.app_state import AppState

SMALL, LARGE = (80, 24), (200, 60)


class User:
    """Drives a running app."""

    def __init__(self, pilot, notifications):
        self.pilot, self.app = pilot, pilot.app
        self.state, self.history = self.app.state, self.app.state.history
        self._notifications = notifications

    def lines(self):
        """Return the styled segments of each line of the screen."""
        console, size = self.app.console, self.app.screen.size
        options = console.options.update_dimensions(size.width, size.height)
        return console.render_lines(BackgroundScreen(self.app.screen, TRANSPARENT), options)

    def text(self):
        return "\n".join("".join(segment.text for segment in line) for line in self.lines())

    def styles(self):
        return {segment.style for line in self.lines() for segment in line if segment.style}

    def notifications(self):
        return "\n".join(self._notifications)

    async def until(self, condition, seconds=180):
        """Wait until the condition is true, and return its value."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert not self.app.return_code, "the TUI has crashed"
            assert time.monotonic() < deadline, f"the condition never became true; the screen shows\n{self.text()}"
            await asyncio.sleep(0.05)
        return value

    async def sees(self, *texts, without=(), seconds=180):
        """Wait until the screen shows all of `texts` and none of `without`, and return its text."""

        def matching_screen():
            screen = self.text()
            return all(text in screen for text in texts) and not any(text in screen for text in without) and screen

        return await self.until(matching_screen, seconds)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def click_on(self, text):
        """Click the first place where the screen shows this text."""
        lines = (await self.sees(text)).split("\n")
        y = next(y for y, line in enumerate(lines) if text in line)
        await self.pilot.click(offset=(lines[y].index(text), y))

    async def enter(self, text):
        """Replace the text of a dialog's input, and accept it."""
        await self.until(lambda: isinstance(self.app.focused, Input))
        self.app.focused.value = ""
        self.app.post_message(events.Paste(text))
        await self.until(lambda: self.app.focused.value == text)
        await self.press("enter")

    async def enter_secret(self, text):
        """Paste a text into the password dialog, and accept it."""
        await self.until(lambda: isinstance(self.app.focused, SecretField))
        self.app.post_message(events.Paste(text))
        await self.until(lambda: self.app.focused.text == text)
        await self.press("enter")

    async def agree(self, title):
        """Answer a question with its first choice, after checking that Cancel has the focus. Return its text."""
        text = await self.sees(title, "Cancel")
        await self.until(lambda: self.app.focused is not None)
        assert self.app.focused.id == "cancel"
        await self.press("tab", "enter")
        await self.sees(without=[title])
        return text

    async def pick(self, key):
        """Move the cursor of the focused table to the row with this key."""
        await self.until(lambda: isinstance(self.app.focused, DataTable) and key in self.app.focused.parent.row_keys)
        panel = self.app.focused.parent
        steps = panel.row_keys.index(key) - panel.row_keys.index(panel.cursor_key)
        await self.press(*["j" if steps > 0 else "k"] * abs(steps))
        await self.until(lambda: panel.cursor_key == key)


@contextlib.asynccontextmanager
async def tui(*hosts, size=LARGE, experiment=None, interval_s=0.25, **options):
    """Run the TUI without a terminal, and yield its user."""
    notifications = []

    def collect_notification(message):
        if isinstance(message, Notify):
            notifications.append(message.notification.message)

    with History() as history:
        state = AppState(history, hosts, experiment)
        state.monitor.interval_s = interval_s
        async with LabApp(state, **options).run_test(size=size, message_hook=collect_notification) as pilot:
            yield User(pilot, notifications)
