"""The keys of a screen, from its bindings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from labctl.tui.layouts import Layout, grid
from labctl.tui.lines import Drawing, Pad, cell, matches, span, wrapped
from labctl.tui.screens.page import BACK, FILTER, Page
from labctl.tui.widgets.bars import key_name
from labctl.tui.widgets.pane import Pane

_MARKS = "● sampled by this TUI   ▶ being measured, and read from the history   ■ a record   ○ no fresh data"


def keys_of(owner: type) -> dict[str, str]:
    """What the keys that a class itself binds do, by the keys' names."""
    found: dict[str, list[str]] = {}
    for it in vars(owner).get("BINDINGS", ()):
        assert isinstance(it, Binding)
        found.setdefault(it.tooltip or it.description, []).extend(map(key_name, it.key.split(",")))
    return {" ".join(keys) if len(keys) < 5 else f"{keys[0]} to {keys[-1]}": text for text, keys in found.items()}


class Help(Page[None]):
    BINDINGS: ClassVar[list[BindingType]] = [FILTER, BACK]

    def __init__(self, page: Page[Any]) -> None:
        super().__init__(Pane("help", self._draw, filters=True))
        self._page = page

    def place(self) -> str:
        return "help"

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        return grid("help"), {}

    def _draw(self, pad: Pad) -> Drawing:
        own = [it for it in type(self._page).__mro__ if issubclass(it, Page) and it is not Page]
        parts = {
            "On this screen, with the equal commands": {key: text for it in own for key, text in keys_of(it).items()},
            "Moving": keys_of(Page) | keys_of(Pane),
            "Everywhere": keys_of(type(self.app)),
        }
        lines = []
        for title, keys in parts.items():
            lines.append([span(title, pad.ink.bold)])
            for key, text in keys.items():
                if matches(pad.filter, key, text):
                    lines += wrapped(text, pad.width, lead=[cell(f"  {key}", 19, pad.ink.key)])
            lines.append([])
        return Drawing(
            "Keys", [*lines, [span("Hosts in the top line", pad.ink.bold)], *wrapped(f"  {_MARKS}", pad.width)]
        )
