"""The keys of a screen, from its bindings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from labctl.tui.layouts import Layout, grid
from labctl.tui.screens.base import BACK, FILTER, BaseScreen
from labctl.tui.text import PanelContent, Viewport, cell, matches, span, wrapped
from labctl.tui.widgets.bars import key_name
from labctl.tui.widgets.panel import PanelView

_MARKS = "● sampled by this TUI   ▶ being measured, and read from the history   ■ a record   ○ no fresh data"


def keys_of(owner: type) -> dict[str, str]:
    """What the keys that a class itself binds do, by the keys' names."""
    found: dict[str, list[str]] = {}
    for it in vars(owner).get("BINDINGS", ()):
        assert isinstance(it, Binding)
        found.setdefault(it.tooltip or it.description, []).extend(map(key_name, it.key.split(",")))
    return {" ".join(keys) if len(keys) < 5 else f"{keys[0]} to {keys[-1]}": text for text, keys in found.items()}


class Help(BaseScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [FILTER, BACK]

    def __init__(self, page: BaseScreen[Any]) -> None:
        super().__init__(PanelView("help", self._draw, filters=True))
        self._page = page

    def place(self) -> str:
        return "help"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        return grid("help"), {}

    def _draw(self, pad: Viewport) -> PanelContent:
        own = [it for it in type(self._page).__mro__ if issubclass(it, BaseScreen) and it is not BaseScreen]
        parts = {
            "On this screen, with the equal commands": {key: text for it in own for key, text in keys_of(it).items()},
            "Moving": keys_of(BaseScreen) | keys_of(PanelView),
            "Everywhere": keys_of(type(self.app)),
        }
        lines = []
        for title, keys in parts.items():
            lines.append([span(title, pad.ink.bold)])
            for key, text in keys.items():
                if matches(pad.filter, key, text):
                    lines += wrapped(text, pad.width, lead=[cell(f"  {key}", 19, pad.ink.key)])
            lines.append([])
        return PanelContent(
            "Keys", [*lines, [span("Hosts in the top line", pad.ink.bold)], *wrapped(f"  {_MARKS}", pad.width)]
        )
