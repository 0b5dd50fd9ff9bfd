"""The Textual app: its clock, its look, the keys that work everywhere, and how a failure reaches the user."""

import asyncio
import os
import traceback
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme
from textual.timer import Timer

from labctl.errors import LabError
from labctl.text import printable
from labctl.tui.panels import plotting
from labctl.tui.screens.base import BaseScreen
from labctl.tui.screens.dashboard import Dashboard
from labctl.tui.state.app_state import AppState
from labctl.tui.theme import COLOURS, Palette, palette_for
from labctl.tui.widgets.bars import active_bindings, key_name

T = TypeVar("T")


class LabApp(App[str]):
    """It ends with what is left to say on the terminal."""

    TITLE = "labctl"
    COMMAND_PALETTE_BINDING = "colon"
    CSS = """
    Toast { width: 56; max-width: 80%; padding: 0 1; margin: 0; }
    ToastRack { margin-bottom: 2; }
    CommandPalette SearchIcon { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("colon,ctrl+p", "command_palette", "commands", tooltip="Search all that can be done here"),
        Binding("T", "switch_theme", "theme", tooltip="Switch between dark and light (--light)"),
        Binding("B", "switch_braille", "braille", tooltip="Draw charts with or without braille (--no-braille)"),
        Binding("question_mark,f1", "help", "help", tooltip="List the keys of this screen"),
        Binding("q", "quit", "quit", tooltip="Quit; an experiment can go on without the TUI"),
        Binding("ctrl+c", "interrupt", "Quit, or cancel a dialog", show=False, priority=True),
    ]

    def __init__(self, lab: AppState, *, layout: str | None = None, braille: bool = True, light: bool = False) -> None:
        colour = "NO_COLOR" not in os.environ
        super().__init__(ansi_color=None if colour else True)
        self.lab = lab
        self.dashboard = Dashboard(layout)
        self.ink: Palette = palette_for(light=light, braille=braille, colour=colour)
        self.working: dict[str, Screen[Any]] = {}
        """What the user has asked for and is waiting on, in words, and on which screen."""
        self.after_first_frame: Callable[[], None] = lambda: None
        self.animation_level = "none"
        self._light = light
        self._clock: Timer | None = None
        self._news_due = False
        for name, it in COLOURS.items():
            self.register_theme(_theme(name, it))
        self._set_look(light, braille)

    def get_default_screen(self) -> Screen[Any]:
        return self.dashboard

    def on_mount(self) -> None:
        self.lab.login.prompter = _Prompter(self)
        self.lab.fleet.on_news = self._news
        self.set_pace(self.lab.fleet.interval_s)
        self.tick()
        self.call_after_refresh(lambda: self.run_worker(self._begin()))

    async def on_unmount(self) -> None:
        self.lab.fleet.on_news = lambda: None
        await self.lab.fleet.close()

    def tick(self) -> None:
        """Read what is new, and show it."""
        if self.is_running:
            self.lab.refresh()
            self.show()

    def show(self) -> None:
        page = next((it for it in reversed(self.screen_stack) if isinstance(it, BaseScreen)), None)
        if page and page.is_mounted:
            page.update()

    def set_pace(self, interval_s: float) -> None:
        self.lab.fleet.interval_s = interval_s
        if self._clock:
            self._clock.stop()
        self._clock = self.set_interval(interval_s, self.tick)

    def go_home(self) -> None:
        """Whatever is asked on the way counts as cancelled."""
        for screen in reversed(self.screen_stack[1:]):
            screen.dismiss(None)
        self.tick()

    def say(self, text: str, *, warning: bool = False) -> None:
        severity = "warning" if warning else "information"
        self.notify(printable(text), markup=False, severity=severity, timeout=15 if warning else 4)  # type: ignore[arg-type]

    def copy(self, command: str) -> None:
        self.copy_to_clipboard(command)
        self.say(f"Sent to the terminal's clipboard: {command}")

    def attempt(self, what: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """In the background, once at a time. A failure becomes a dialog, and the TUI goes on."""

        async def guarded() -> None:
            try:
                await work()
            except (LabError, OSError) as error:
                from labctl.tui.screens.dialogs import ConfirmDialog

                self.push_screen(ConfirmDialog(f"Failed: {what}", str(error), cancel="Close", grave=True))
            finally:
                del self.working[what]
            self.tick()

        if what not in self.working:
            self.working[what] = self.screen
            self.run_worker(guarded(), group=what)
            self.show()

    async def ask(self, screen: Screen[T]) -> T | None:
        """None if the user cancels. A question that nobody waits for any more is taken off the screen."""
        answer: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()
        self.push_screen(screen, lambda result: None if answer.done() else answer.set_result(result))
        try:
            return await answer
        except asyncio.CancelledError:
            if self.is_running and screen in self.screen_stack[-1:]:
                self.pop_screen()
            raise

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for it in active_bindings(screen):
            if it.action != "command_palette":
                namespace = screen.active_bindings[it.key].node
                run = partial(self.run_action, it.action, namespace)
                yield SystemCommand(f"{it.description} ({key_name(it.key)})", it.tooltip, run)

    def action_help(self) -> None:
        from labctl.tui.screens.help import Help

        if isinstance(self.screen, Help):
            self.pop_screen()
        elif isinstance(self.screen, BaseScreen):
            self.push_screen(Help(self.screen))

    def action_switch_theme(self) -> None:
        self._set_look(not self._light, self.ink.braille)

    def action_switch_braille(self) -> None:
        self._set_look(self._light, not self.ink.braille)

    async def action_quit(self) -> None:
        from labctl.tui.actions.quit import leave

        self.attempt("quitting", lambda: leave(self))

    async def action_interrupt(self) -> None:
        if self.screen.is_modal:
            self.screen.dismiss(None)
        else:
            await self.action_quit()

    def _fatal_error(self) -> None:
        """In place of Textual's report of a crash, which prints local variables, and so could print a password."""
        self.panic(Text(printable(f"{traceback.format_exc()}labctl's TUI failed; experiments go on without it.")))

    async def _begin(self) -> None:
        """The first frame is up."""
        self.lab.on_screen = True
        self.tick()
        await asyncio.to_thread(plotting.load)
        self.after_first_frame()
        self.show()

    def _news(self) -> None:
        def tell() -> None:
            self._news_due = False
            self.lab.compose()
            self.show()

        if not self._news_due:
            self._news_due = True
            self.call_later(tell)

    def _set_look(self, light: bool, braille: bool) -> None:
        self._light, self.ink = light, palette_for(light=light, braille=braille, colour=self.ink.colour)
        self.theme = ("labctl-light" if light else "labctl-dark") if self.ink.colour else "ansi-dark"
        for widget in self.screen.query("Pane, Bar") if self.is_running else ():
            widget.refresh()
        if self.is_running:
            self.show()


class _Prompter:
    """The questions of a login, as dialogs, one at a time."""

    def __init__(self, app: LabApp) -> None:
        self._app, self._turn = app, asyncio.Lock()

    async def confirm(self, question: str) -> bool:
        from labctl.tui.screens.dialogs import ConfirmDialog

        async with self._turn:
            return bool(await self._app.ask(ConfirmDialog("Unknown host key", question, "Trust it")))

    async def secret(self, question: str) -> str | None:
        from labctl.tui.screens.dialogs import InputDialog

        async with self._turn:
            return await self._app.ask(InputDialog("Log in", f"{question}\nIt is kept in memory only.", secret=True))


def _theme(name: str, colours: dict[str, str]) -> Theme:
    return Theme(
        f"labctl-{name}",
        primary=colours["accent"],
        accent=colours["accent"],
        warning=colours["warn"],
        error=colours["bad"],
        success=colours["good"],
        foreground=colours["text"],
        background=colours["paper"],
        surface=colours["raised"],
        panel=colours["raised"],
        dark=name == "dark",
    )
