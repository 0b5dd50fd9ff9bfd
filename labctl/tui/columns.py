"""Fitting a table into a width by cutting some columns and dropping others. DataTable would scroll sideways instead."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from labctl.tui.text import Line, cell

GAP = 2
"""The spaces between two columns."""

Row = Sequence[Segment]
"""One span for each column."""


@dataclass(frozen=True)
class Column:
    """A column's title, and how it gives way when the table is too wide."""

    title: str
    min_width: int | None = None
    """How far it may be cut. By default it is never cut."""
    drop_priority: int = 0
    """If the cut columns are still too wide, the one with the highest number is dropped first. 0 is never dropped."""
    right: bool = False
    """It is aligned to the right."""


def column_widths(columns: Sequence[Column], rows: Sequence[Row], width: int) -> dict[int, int]:
    """Return the width of each column that is shown, by its index. A column that is empty in all rows is left out."""
    widths = {
        index: max([len(column.title), *map(cell_len, {row[index].text for row in rows})])
        for index, column in enumerate(columns)
        if not rows or any(row[index].text for row in rows)
    }
    smallest = {index: min(size, columns[index].min_width or size) for index, size in widths.items()}

    def excess(sizes: dict[int, int]) -> int:
        return sum(sizes[index] + GAP for index in widths) - GAP - width

    while excess(smallest) > 0 and any(columns[index].drop_priority for index in widths):
        del widths[max(widths, key=lambda index: columns[index].drop_priority)]
    widths = {index: min(size, max(width, smallest[index])) for index, size in widths.items()}
    for _ in range(excess(widths)):
        roomiest = max(widths, key=lambda index: widths[index] - smallest[index])
        if widths[roomiest] > smallest[roomiest]:
            widths[roomiest] -= 1
    return widths


def fit_row(columns: Sequence[Column], row: Row, widths: dict[int, int]) -> list[Segment]:
    """Return the cells of the columns in `widths`, each at its width."""
    return [cell(row[index].text, size, row[index].style, right=columns[index].right) for index, size in widths.items()]


def table_lines(
    columns: Sequence[Column], rows: Sequence[Row], width: int, heading_style: Style
) -> tuple[Line, list[Line]]:
    """Return the line of column titles, and a line for each row."""
    widths, gap = column_widths(columns, rows, width), Segment(" " * GAP)

    def join(row: Row) -> Line:
        line: Line = []
        for segment in fit_row(columns, row, widths):
            line += [gap, segment]
        return line[1:]

    return join([Segment(column.title, heading_style) for column in columns]), [join(row) for row in rows]
