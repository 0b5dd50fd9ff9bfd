"""What every full screen has: the lines on top, a board of panes, a filter, and the keys."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from labctl.tui.layouts import Layout
from labctl.tui.panels.status import top_lines
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import Line
from labctl.tui.widgets.access import lab_app
from labctl.tui.widgets.bars import Bar, active_bindings, key_lines
from labctl.tui.widgets.grid import PanelGrid
from labctl.tui.widgets.panel import PanelView

if TYPE_CHECKING:
    from labctl.tui.app import LabApp

T = TypeVar("T")

WIDE = 130
"""From this many columns on, panes stand side by side that are otherwise stacked or folded."""
FILTER = Binding("slash", "filter", "filter", tooltip="Show only the lines that have these words")
BACK = Binding("escape", "back", "back", tooltip="Clear the filter, or go back; it never stops anything")


class BaseScreen(Screen[T], inherit_bindings=False):
    AUTO_FOCUS = ""
    ALLOW_SELECT = False
    BLANK = True
    DEFAULT_CSS = "Page { overflow: hidden; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)", "To the next pane", show=False),
        Binding("shift+tab", "turn(-1)", "To the pane before", show=False),
        *(Binding(str(it), f"pane({it})", "To the pane of that number", show=False) for it in range(1, 9)),
    ]
    SHOWS_PROGRESS = False

    def __init__(self, *panes: PanelView) -> None:
        super().__init__()
        self.board = PanelGrid(*panes)
        self.panes = self.board.panes
        self.current = panes[0]
        """The pane that has the focus, or that had it before the filter's line took it."""
        self._top = Bar(self._top_lines)
        self._keys = Bar(lambda width: key_lines(tuple(active_bindings(self)), width, self.labctl.ink))

    @property
    def labctl(self) -> "LabApp":
        return lab_app(self)

    @property
    def scene(self) -> Snapshot:
        return self.labctl.lab.scene

    @abstractmethod
    def place(self) -> str:
        """Where in the TUI this is, in a few words."""

    @abstractmethod
    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        """For the present size and focus; with the heights of any `auto` rows."""

    def renew(self) -> None:
        """Redraw the panes whose content may have changed."""

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        """For the actions that don't always apply."""
        return {}

    def compose(self) -> ComposeResult:
        yield from (self._top, self.board, self._keys)

    def on_mount(self) -> None:
        self.update()

    def on_screen_resume(self) -> None:
        self.update()

    def on_resize(self) -> None:
        self.update()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, PanelView):
            self.current = self.focused
        self.update()

    def update(self) -> None:
        layout, wanted = self.arrangement()
        self.renew()
        if self.current.id not in layout.areas:
            self.current = self.panes[next(iter(layout.areas))]
        self.board.show(layout, wanted)
        if self.focused is None or (isinstance(self.focused, PanelView) and self.focused is not self.current):
            self.set_focus(self.current, scroll_visible=False)
        self._top.redraw()
        if self.is_active:
            self._keys.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        condition = self.conditions().get(action)
        return bool(condition()) if condition else True

    def focus_on(self, name: str) -> None:
        self.current = self.panes[name]
        self.update()

    def action_pane(self, number: int) -> None:
        for name in list(self.panes)[number - 1 : number]:
            self.focus_on(name)

    def action_turn(self, step: int) -> None:
        names = list(self.arrangement()[0].areas)
        names.sort(key=list(self.panes).index)
        self.focus_on(names[(names.index(self.current.id or "") + step) % len(names)])

    async def action_filter(self) -> None:
        from labctl.tui.widgets.filter_line import FilterLine

        if not self.current.filters:
            self.focus_on(next(name for name, it in self.panes.items() if it.filters))
        line = FilterLine(self.current)
        await self.mount(line, before=self._keys)
        self.set_focus(line)

    def clear_filter(self) -> bool:
        """Whether there was one."""
        filtered = [it for it in self.panes.values() if it.filter]
        for pane in filtered:
            pane.filter = ""
            pane.rewind()
        return bool(filtered)

    def action_back(self) -> None:
        if not self.clear_filter():
            self.dismiss(None)

    def _top_lines(self, width: int) -> list[Line]:
        app = self.labctl
        place = (
            next((f"{it}…" for it, screen in app.working.items() if screen is self is app.screen), None) or self.place()
        )
        return top_lines(self.scene, place, width, app.ink, progress=self.SHOWS_PROGRESS)
