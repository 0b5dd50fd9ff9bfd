"""Tables in a terminal of any width. No figure is ever cut: a table that is too wide comes in parts."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from labctl.reports.blocks import Cell, Table
from labctl.text import printable

_GAP = "  "
_WIDEST_HEADER = 16


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def wrapped(words: Iterable[str], width: int) -> list[str]:
    """Unlike textwrap, this counts the cells that a terminal gives each character."""
    lines = [""]
    for word in words:
        if lines[-1] and cell_len(lines[-1]) + cell_len(word) < width:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, width)
    return lines[1:] or lines


def table_lines(table: Table, width: int) -> list[str]:
    rows = [[Cell(one_line(name)) for name in table.header], *table.cells()]
    indent = _GAP if any(len(row) == 1 for row in rows) else ""
    room = width - len(indent)
    texts = _texts(rows, beside=True)
    if table.figures and sum(_widths(texts)) + len(_GAP) * (len(table.header) - 1) > room:
        texts = _texts(rows, beside=False)
    widths = _widths(texts, _WIDEST_HEADER if table.figures and len(table.header) > 3 else width)
    if table.figures:
        widths = [min(widths[0], max(room // 3, room - sum(widths[1:]) - len(_GAP) * len(widths[1:]))), *widths[1:]]
        widths[1:] = [min(it, room - widths[0] - len(_GAP)) for it in widths[1:]]
    else:
        while sum(widths) + len(_GAP) * (len(widths) - 1) > room and max(widths) > 1:
            widths[widths.index(max(widths))] -= 1
    if any(table.header) and [index for index, row in enumerate(texts) if len(row) == 1] == [1]:
        texts[:2] = texts[1], texts[0]  # the only title stands above the header
    lines: list[str] = []
    for columns in _parts(widths, room):
        lines += [""] if lines else []
        for row in texts if any(table.header) else texts[1:]:
            if len(row) == 1:
                lines += _folded(row[0], width)
            else:
                cells = [(row[column], widths[column], table.figures and column > 0) for column in columns]
                lines += [indent + line for line in _row_lines(cells)]
    return lines


def _texts(rows: Sequence[Sequence[Cell]], *, beside: bool) -> list[list[list[str]]]:
    """Each cell's lines, with its detail beside its text or below it."""

    def lines(cell: Cell) -> list[str]:
        text, detail = one_line(cell.text), one_line(cell.detail)
        return [text] if not detail else [f"{text} ({detail})"] if beside else [text, detail]

    return [[*map(lines, row)] for row in rows]


def _widths(texts: Sequence[Sequence[Sequence[str]]], widest_header: int = 1000) -> list[int]:
    """A long header wraps between its words."""
    widths = []
    for (header,), *cells in zip(*(row for row in texts if len(row) == len(texts[0])), strict=True):
        parts = [header] if cell_len(header) <= widest_header else ["-" * widest_header, *header.split()]
        widths.append(max(1, *map(cell_len, [*parts, *(line for cell in cells for line in cell)])))
    return widths


def _parts(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns of each part, the first among them."""
    parts = [[0]]
    for column in range(1, len(widths)):
        if parts[-1][1:] and sum(widths[it] + len(_GAP) for it in parts[-1]) + widths[column] > room:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _row_lines(cells: Sequence[tuple[Sequence[str], int, bool]]) -> list[str]:
    columns = []
    for texts, width, right in cells:
        columns.append([(it, " " * (width - cell_len(it)))[:: -1 if right else 1] for it in _folded(texts, width)])
    return [
        _GAP.join("".join(part) if part else " " * width for part, (_, width, _) in zip(line, cells, strict=True))
        for line in zip_longest(*columns)
    ]


def _folded(texts: Sequence[str], width: int) -> list[str]:
    return [line for text in texts for line in wrapped(text.split(" "), width)]
