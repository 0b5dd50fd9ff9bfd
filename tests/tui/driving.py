"""Using the TUI as a user does: pressing keys, and reading the screen."""

import asyncio
import contextlib
import time

from textual import events

from labctl.history.store import History
from labctl.tui.app import LabApp
from labctl.tui.state.app_state import AppState

SMALL, LARGE = (80, 24), (200, 60)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.lab, self.history = self.app.lab, self.app.lab.history

    def strips(self):
        return self.app.screen._compositor.render_strips()

    def text(self):
        return "\n".join(strip.text for strip in self.strips())

    async def until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            if self.app._exception:
                raise self.app._exception
            assert time.monotonic() < deadline, f"it never came true; the screen shows\n{self.text()}"
            await asyncio.sleep(0.05)
        return value

    async def sees(self, *texts, without=(), seconds=180):
        """Wait until the screen shows all of these, and give its text."""

        def shown():
            text = self.text()
            return all(it in text for it in texts) and not any(it in text for it in without) and text

        return await self.until(shown, seconds)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def enter(self, text):
        """Replace what a dialog's line holds, and accept it."""
        await self.until(lambda: hasattr(self.app.focused, "value"))
        self.app.focused.value = ""
        self.app.post_message(events.Paste(text))
        await self.until(lambda: self.app.focused.value == text)
        await self.press("enter")

    async def agree(self, title):
        """Answer a question with its first choice, which never has the focus at first."""
        text = await self.sees(title, "Cancel")
        await self.until(lambda: self.app.focused is not None)
        assert self.app.focused.id == "cancel"
        await self.press("tab", "enter")
        await self.sees(without=[title])
        return text

    async def pick(self, row):
        """Move the cursor of the focused pane to a row."""
        pane = await self.until(lambda: getattr(self.app.focused, "row", None) and self.app.focused)
        rows = list(pane._drawing().rows)
        steps = rows.index(row) - rows.index(pane.row)
        await self.press(*["j" if steps > 0 else "k"] * abs(steps))
        await self.until(lambda: pane.row == row)

    def notes(self):
        return "\n".join(it.message for it in self.app._notifications)


@contextlib.asynccontextmanager
async def tui(*hosts, size=LARGE, experiment=None, **options):
    with History() as history:
        app = LabApp(AppState(history, hosts, experiment), **options)
        async with app.run_test(size=size) as pilot:
            app.set_pace(0.25)
            yield User(pilot)
