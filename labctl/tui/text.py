"""Lines of styled text. All text reaches the screen through `span`, so none is ever read as markup or escapes."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from labctl.text import printable
from labctl.tui.theme import Palette

Line = list[Segment]


@dataclass(frozen=True)
class Viewport:
    """The room inside a pane's frame, and how the user wants it used."""

    width: int
    height: int
    ink: Palette
    filter: str = ""
    flipped: bool = False
    """The pane's other view is asked for."""


@dataclass(frozen=True)
class PanelContent:
    """What a pane shows. It scrolls where `lines` don't fit; `head` and `foot` stay."""

    title: str
    lines: Sequence[Line] = ()
    note: Sequence[Segment] = ()
    """At the right end of the title's line."""
    head: Sequence[Line] = ()
    foot: Sequence[Line] = ()
    rows: Sequence[str] | None = None
    """What each of the first lines stands for, where a cursor picks among them."""
    tail: bool = False
    """It opens at its end, and stays there as it grows."""


def span(text: str, style: Style | None = None) -> Segment:
    return Segment(text if text.isprintable() else " ".join(printable(text).expandtabs(1).splitlines()), style)


def cell(text: str, width: int, style: Style | None = None, *, right: bool = False) -> Segment:
    """Exactly `width` wide. An ellipsis shows where it was cut."""
    text = span(text).text
    spare = width - cell_len(text)
    if spare < 0:
        return Segment(set_cell_size(text, width - 1) + "…" if width > 0 else "", style)
    return Segment(" " * spare + text if right else text + " " * spare, style)


def length(line: Sequence[Segment]) -> int:
    return sum(cell_len(it.text) for it in line)


def fit(line: Sequence[Segment], width: int) -> Line:
    """Exactly `width` wide."""
    spare = width - length(line)
    if spare >= 0:
        return [*line, Segment(" " * spare)]
    return [*Segment.adjust_line_length(list(line), width - 1), Segment("…")] if width > 0 else []


def wrapped(text: str, width: int, style: Style | None = None, *, lead: Sequence[Segment] = ()) -> list[Line]:
    """`lead` starts the first line, and the others hang under its end. An indented line stays indented."""
    indent = length(lead)
    room = max(8, width - indent)
    pieces: list[str] = []
    for paragraph in printable(text).expandtabs(4).split("\n"):
        if cell_len(paragraph) <= room:
            pieces.append(paragraph)
        elif cell_len(paragraph) > len(paragraph):
            pieces += chop_cells(paragraph, room)
        else:
            depth = len(paragraph) - len(paragraph.lstrip())
            hang = " " * min(depth + 2 * bool(depth), room // 2)
            pieces += textwrap.wrap(paragraph, room, subsequent_indent=hang, break_on_hyphens=False) or [""]
    margin = [Segment(" " * indent)] if indent else []
    return [[*(margin if at else lead), Segment(piece, style)] for at, piece in enumerate(pieces)]


def flowed(items: Sequence[Sequence[Segment]], width: int, gap: int = 2) -> list[Line]:
    """As many items to a line as fit."""
    lines: list[Line] = []
    used = width
    for item in items:
        size = length(item)
        if used + gap + size > width:
            lines.append(list(item))
            used = size
        else:
            lines[-1] += [Segment(" " * gap), *item]
            used += gap + size
    return lines


@dataclass(frozen=True)
class Column:
    title: str
    least: int | None = None
    """How far it may be cut; by default not at all."""
    spare: int = 0
    """Where even the cut columns don't fit, the one with the highest number goes first. 0 never goes."""
    right: bool = False


def table(
    columns: Sequence[Column], rows: Sequence[Sequence[Segment]], width: int, style: Style
) -> tuple[Line, list[Line]]:
    """The heading, and a line for each row."""
    widths = {
        at: max([len(it.title), *(cell_len(row[at].text) for row in rows)])
        for at, it in enumerate(columns)
        if not rows or any(row[at].text for row in rows)
    }
    least = {at: min(size, columns[at].least or size) for at, size in widths.items()}

    def excess(sizes: dict[int, int]) -> int:
        return sum(sizes[at] + 2 for at in widths) - 2 - width

    while excess(least) > 0 and any(columns[at].spare for at in widths):
        del widths[max(widths, key=lambda at: columns[at].spare)]
    widths = {at: min(size, max(width, least[at])) for at, size in widths.items()}
    for _ in range(excess(widths)):
        widest = max(widths, key=lambda at: widths[at] - least[at])
        widths[widest] -= widths[widest] > least[widest]

    def line(row: Sequence[Segment]) -> Line:
        cells = (cell(row[at].text, size, row[at].style, right=columns[at].right) for at, size in widths.items())
        return [part for it in cells for part in (Segment("  "), it)][1:]

    return line([Segment(it.title, style) for it in columns]), [line(row) for row in rows]


def matches(words: str, *texts: str) -> bool:
    """Whether each of a filter's words is in one of the texts, in any letter case."""
    whole = " ".join(texts).lower()
    return all(word in whole for word in words.lower().split())
