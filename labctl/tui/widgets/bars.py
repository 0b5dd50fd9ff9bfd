"""The unframed lines above and below the panes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding
from textual.geometry import Size
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from labctl.tui.text import Line, fit, flowed, span
from labctl.tui.theme import Palette
from labctl.tui.widgets.access import lab_app

_KEY_NAMES = {"escape": "esc", "question_mark": "?", "slash": "/", "colon": ":", "comma": ",", "full_stop": "."}
_KEY_NAMES |= {"left_square_bracket": "[", "right_square_bracket": "]", "plus": "+", "minus": "-", "equals_sign": "="}
_KEY_NAMES |= {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_ROOMY = 200
_ALWAYS = ("back", "help", "quit")


class Bar(Widget):
    """As high as its lines."""

    DEFAULT_CSS = "Bar { height: auto; }"
    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], list[Line]]) -> None:
        super().__init__()
        self._draw = draw
        self._lines: list[Line] = []

    def redraw(self) -> None:
        before, self._lines = self._lines, self._draw(self.app.size.width)
        if before != self._lines:
            self.refresh(layout=len(before) != len(self._lines))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines)

    def render_line(self, y: int) -> Strip:
        line = fit(self._lines[y] if y < len(self._lines) else [], self.size.width)
        return Strip(Segment.apply_style(line, lab_app(self).ink.base), self.size.width)


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key, key)


def active_bindings(screen: Screen[Any]) -> list[Binding]:
    """One for each action that works now, under its first key."""
    found: dict[str, Binding] = {}
    typing = screen.focused is not None and screen.focused.check_consume_key("a", "a")
    for it in screen.active_bindings.values():
        if it.enabled and it.binding.show and (not typing or it.node is screen.focused):
            found.setdefault(it.binding.action, it.binding)
    return list(found.values())


@lru_cache(maxsize=16)
def key_lines(bindings: tuple[Binding, ...], width: int, ink: Palette) -> list[Line]:
    """At most two lines. What doesn't fit is left to the help, whose key always does."""
    labels: dict[str, list[Binding]] = {}
    for binding in bindings:
        labels.setdefault(binding.description, []).append(binding)

    def item(label: str) -> Line:
        click = Style.from_meta({"@click": f"app.simulate_key({labels[label][0].key!r})"})
        keys = " ".join(key_name(it.key) for it in labels[label])
        return [span(keys, ink.key + click), span(f" {label}", click)]

    last = [item(it) for it in _ALWAYS if it in labels]
    first = [item(it) for it in labels if it not in _ALWAYS]
    while len(lines := flowed(first + last, width - 1)) > 2 and first:
        first.pop()
    # Where the keys only just fit on one line, a second is kept free, so that the panes don't jump.
    return [[Segment(" "), *line] for line in [*lines, *([[]] if width < _ROOMY else [])][:2]]
