"""The help screen, which lists the keys of another screen from its bindings."""

from collections.abc import Sequence
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.table import Table
from textual.binding import Binding, BindingType
from textual.dom import DOMNode

from labctl.tui.content import TextContent, Viewport
from labctl.tui.keys import key_name
from labctl.tui.layouts import Layout, grid
from labctl.tui.panels.status import HOST_MARKS
from labctl.tui.screens.base import BACK, FILTER, BaseScreen
from labctl.tui.state.app_state import AppState
from labctl.tui.text import matches, plain
from labctl.tui.widgets.panel import Panel
from labctl.tui.widgets.text_panel import TextPanel

_KEYS_WIDTH = 19


class HelpScreen(BaseScreen[None]):
    """The screen that lists another screen's keys.

    Unlike Textual's help panel, it also lists the keys that don't apply at the moment, and can be filtered.
    """

    BINDINGS: ClassVar[list[BindingType]] = [FILTER, BACK]

    def __init__(self, state: AppState, screen_class: type[BaseScreen[Any]]) -> None:
        super().__init__(state, TextPanel("help", self._draw, filterable=True))
        self._screen_class = screen_class

    def location(self) -> str:
        return "help"

    def current_layout(self) -> Layout:
        return grid("help")

    def _draw(self, viewport: Viewport) -> TextContent:
        palette = viewport.palette
        sections: dict[str, Sequence[type[DOMNode]]] = {
            "On this screen, with the equivalent commands": [self._screen_class],
            "Moving": [BaseScreen, Panel],
            "Everywhere": [type(self.app)],
        }
        body: list[RenderableType] = []
        for title, classes in sections.items():
            table = Table.grid()
            table.add_column(width=_KEYS_WIDTH, style=palette.highlight)
            for keys, description in _describe_keys(classes).items():
                if matches(viewport.filter, keys, description):
                    table.add_row(plain(f"  {keys}"), plain(description))
            body += [plain(title, palette.bold), table, plain("")]
        return TextContent("Keys", [*body, plain("Hosts in the top line", palette.bold), plain(f"  {HOST_MARKS}")])


def _describe_keys(classes: Sequence[type[DOMNode]]) -> dict[str, str]:
    """Return what the keys of these classes do. Keys that do the same are listed together."""
    keys_by_description: dict[str, list[str]] = {}
    for owner in classes:
        for binding in Binding.make_bindings(owner.BINDINGS):
            keys_by_description.setdefault(binding.tooltip or binding.description, []).append(key_name(binding.key))
    return {
        " ".join(keys) if len(keys) < 5 else f"{keys[0]} to {keys[-1]}": description
        for description, keys in keys_by_description.items()
    }
