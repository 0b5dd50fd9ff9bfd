"""The frame of a `LivePanel`, with a label in each corner."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.segment import Segment

from labctl.tui.text import Line, fit, line_width
from labctl.tui.theme import Palette

FRAME_WIDTH = 4
"""A line and a space on each side."""
FRAME_HEIGHT = 2
_LABEL_OVERHEAD = 5


@dataclass(frozen=True)
class Labels:
    """The text in the frame's four corners."""

    top_left: Line
    top_right: Line
    bottom_left: Line
    bottom_right: Line


def draw_frame(lines: Sequence[Line], labels: Labels, width: int, palette: Palette, *, focused: bool) -> list[Line]:
    """Put a frame of `width` around lines that fill it. Without colour, a heavy frame shows the focus."""
    glyphs = box.HEAVY if focused and not palette.colour else box.ROUNDED
    style = palette.accent if focused else palette.frame

    def edge(start: str, left: Line, right: Line, end: str) -> Line:
        left, right = _fit_labels(left, right, width)
        rule = glyphs.top * (width - 2 - line_width(left) - line_width(right))
        return [Segment(start, style), *left, Segment(rule, style), *right, Segment(end, style)]

    left_side, right_side = Segment(f"{glyphs.mid_left} ", style), Segment(f" {glyphs.mid_right}", style)
    return [
        edge(glyphs.top_left, labels.top_left, labels.top_right, glyphs.top_right),
        *([left_side, *line, right_side] for line in lines),
        edge(glyphs.bottom_left, labels.bottom_left, labels.bottom_right, glyphs.bottom_right),
    ]


def _fit_labels(left: Line, right: Line, width: int) -> tuple[Line, Line]:
    """Return the two labels of an edge, each between spaces. The right one gives way, a piece at a time."""
    room = width - _LABEL_OVERHEAD
    left = _between_spaces(fit(left, room) if line_width(left) > room else left)
    while right and line_width(left) + line_width(right) > room:
        right = right[:-1]
    return left, _between_spaces(right)


def _between_spaces(label: Line) -> Line:
    return [Segment(" "), *label, Segment(" ")] if label else []
