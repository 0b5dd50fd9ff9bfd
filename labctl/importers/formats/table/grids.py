"""Finding the tables in a text, whatever their columns are called."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from labctl.csv_cells import unescape_formula
from labctl.errors import InputError
from labctl.importers.formats.table import markdown
from labctl.importers.log import plain_text

_SPACES = "  "
_DELIMITERS = ("|", "\t", ";", ",", _SPACES)


@dataclass
class Grid:
    """A header with the rows below it."""

    title: str
    """The last line of text above the header."""
    line_number: int
    delimiter: str
    header: list[str]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    """The line number and the cells of each row."""
    skipped: list[int] = field(default_factory=list)
    """The line number of each line below the header that has digits, but was not read as a row."""

    def column(self, index: int) -> list[str]:
        """Return the cells of one column that are not empty."""
        return [cells[index] for _, cells in self.rows if index < len(cells) and cells[index]]

    def check_widths(self, source: str) -> None:
        """Raise InputError if a row has cells under no heading, as an unquoted `1,234` leaves it."""
        for number, cells in self.rows:
            if any(cell and not "".join(self.header[index : index + 1]) for index, cell in enumerate(cells[1:], 1)):
                raise InputError(
                    f"{source}, line {number}: a cell has no heading; "
                    f"name its column, or put quotes around values that hold {self.delimiter!r}"
                )


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line, without empty ones at its end."""
    if delimiter == _SPACES:
        cells = re.split(r" {2,}", line.strip())
    elif delimiter == "|":
        cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|"))
        cells = [re.sub(r'^ *"(.*)" *$', r"\1", cell).replace("\\|", "|") for cell in cells]
    else:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
        except csv.Error:
            cells = [line]
    cells = [unescape_formula(markdown.plain(cell, delimiter)) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header(line: str, below: str, is_header: Callable[[list[str], list[str]], bool]) -> tuple[str, list[str]] | None:
    """Return the delimiter and the cells of a line that is a header."""
    for delimiter in _DELIMITERS:
        if delimiter in line:
            cells, row = split_cells(line, delimiter), split_cells(below, delimiter)
            if delimiter == _SPACES and line.startswith(_SPACES) and len(row) == len(cells) + 1:
                cells = ["", *cells]
            if is_header(cells, row):
                return delimiter, cells
    return None


def find_grids(text: str, is_header: Callable[[list[str], list[str]], bool]) -> Iterator[Grid]:
    """Yield each table. `is_header` is given the cells of a line, and those of the row below it."""
    lines = [
        (number, line.lstrip("\ufeff"))
        for number, line in enumerate(plain_text(text).split("\n"), 1)
        if not re.fullmatch(r'[-:=+|,;"─┼\s]*|\s*```\w*', line)
    ]
    grid, title = None, ""
    for index, (number, line) in enumerate(lines):
        cells: list[str] = split_cells(line, grid.delimiter) if grid else []
        below = lines[index + 1][1] if index + 1 < len(lines) else ""
        if grid and not title and (cells == grid.header or has_number(cells[1:])) and not line.startswith("# "):
            if cells != grid.header:
                grid.rows.append((number, cells))
        elif header := _header(line, below, is_header):
            if grid:
                yield grid
            grid, title = Grid(title, number, *header), ""
        elif grid and len(cells) > 1 and not line.startswith("#") and (not title or has_number(cells[1:])):
            grid.rows.append((number, cells))
        else:
            title = line.strip("#*:,; \t")
            if grid and re.search(r"\d", line) and not line.startswith("#"):
                grid.skipped.append(number)
    if grid:
        yield grid


def has_number(cells: list[str]) -> bool:
    """Return True if a cell starts like a number."""
    return any(re.match(r"[-+−]?[.,]?\d", cell) for cell in cells)
