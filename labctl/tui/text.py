"""Styled text for the screen.

Text from a host or a user reaches the screen only through these functions, so it is never read as markup or as
terminal escapes.
"""

import textwrap
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from labctl.text import printable

Line = list[Segment]


def plain(text: str, style: Style | None = None) -> Text:
    """Return text for one of Textual's widgets, with control characters spelt out."""
    return Text(printable(text), style or "")


def span(text: str, style: Style | None = None) -> Segment:
    """Return a piece of a line, with control characters spelt out and line breaks turned into spaces."""
    if not text.isprintable():
        text = " ".join(printable(text).expandtabs(1).splitlines())
    return Segment(text, style)


@lru_cache(maxsize=1024)
def cell(text: str, width: int, style: Style | None = None, *, right: bool = False) -> Segment:
    """Return a span of exactly `width`: padded, or cut with an ellipsis. Most cells are the same in each frame."""
    if width <= 0:
        return Segment("", style)
    text = span(text).text
    if cell_len(text) > width:
        return Segment(set_cell_size(text, width - 1) + "…", style)
    padding = " " * (width - cell_len(text))
    return Segment(padding + text if right else text + padding, style)


def line_width(line: Sequence[Segment]) -> int:
    """Return how many columns of the terminal the line takes."""
    return cell_len("".join([segment.text for segment in line]))


def fit(line: Sequence[Segment], width: int) -> Line:
    """Return the line at exactly `width`: padded, or cut with an ellipsis."""
    if width <= 0:
        return []
    padding = width - line_width(line)
    if padding >= 0:
        return [*line, Segment(" " * padding)]
    return [*Segment.adjust_line_length(list(line), width - 1), Segment("…")]


def wrap(text: str, width: int, style: Style | None = None, *, prefix: Sequence[Segment] = ()) -> list[Line]:
    """Wrap text to `width`. The first line starts with `prefix`, and the others are indented to match."""
    indent = line_width(prefix)
    text_width = max(8, width - indent)
    pieces: list[str] = []
    for paragraph in printable(text).expandtabs(4).split("\n"):
        if cell_len(paragraph) <= text_width:
            pieces.append(paragraph)
        elif cell_len(paragraph) > len(paragraph):
            # textwrap counts characters, and so would overfill a line of double-width ones.
            pieces += chop_cells(paragraph, text_width)
        else:
            pieces += textwrap.wrap(paragraph, text_width, break_on_hyphens=False) or [""]
    margin = [Segment(" " * indent)] if indent else []
    first, *rest = pieces
    return [[*prefix, Segment(first, style)], *([*margin, Segment(piece, style)] for piece in rest)]


def flow(items: Sequence[Sequence[Segment]], width: int, gap: int = 2) -> list[Line]:
    """Put as many items on each line as fit, without breaking any."""
    lines: list[Line] = []
    used = width
    for item in items:
        size = line_width(item)
        if used + gap + size > width:
            lines.append(list(item))
            used = size
        else:
            lines[-1] += [Segment(" " * gap), *item]
            used += gap + size
    return lines


def matches(filter_text: str, *texts: str) -> bool:
    """Return True if each word of the filter is in one of the texts, in any letter case."""
    searched = " ".join(texts).lower()
    return all(word in searched for word in filter_text.lower().split())
