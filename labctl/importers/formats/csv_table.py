"""Tables with commas, semicolons, tabs or `|` between their cells, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labctl.csv_cells import unescape_formula
from labctl.errors import InputError
from labctl.importers.formats.table import markdown, sheet
from labctl.importers.formats.table.runs import read_runs
from labctl.importers.formats.table.sheet import REQUIRED_COLUMNS, Row, Sheet, column_name
from labctl.importers.records import ImportOptions, ParsedFile

MAX_CELL_LENGTH = 1 << 20
_LINES_SEARCHED_FOR_HEADER = 100
_DELIMITERS = ",;\t|"
_TEXT_COLUMNS = ("", "unit", "note", "notes", "comment", "comments")
"""Columns in which a bare number can only be the rest of a value that was split at its comma."""
_END_OF_FILE = "\0"
"""Given to the CSV reader as a last line. It ends up inside a cell if a quotation mark was never closed."""


@dataclass(frozen=True)
class _Header:
    line_number: int
    delimiter: str
    columns: list[str]


def detect(text: str) -> bool:
    """Return True if one of the first lines is a header with the columns `metric` and `value`."""
    return _find_header(text) is not None


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return the runs in the rows below the header."""
    header = _find_header(text)
    assert header, "`detect` has accepted the text"
    sheet.check_columns(header.columns, f"{source}, line {header.line_number}")
    sheet.check_row_count(_estimate_lines(text) - header.line_number + 1, source)
    warnings: list[str] = []
    rows = list(_rows(text, header, source, warnings))
    parsed = read_runs(Sheet(source, header.columns, rows, header.delimiter), options)
    return ParsedFile(parsed.runs, parsed.warnings + warnings)


def text_above_header(text: str) -> str:
    """Return the lines that `read` skips."""
    header = _find_header(text)
    assert header, "`detect` has accepted the text"
    return "\n".join(text[:MAX_CELL_LENGTH].split("\n")[: header.line_number - 1])


def check_partial_header(text: str, source: str) -> None:
    """Raise InputError, naming the missing column, if a file that no format detected has part of a header."""
    for header in _possible_headers(text):
        if len(header.columns) > 1 and {"profile", *REQUIRED_COLUMNS} & set(header.columns):
            sheet.check_columns(header.columns, f"{source}, line {header.line_number}")


def _find_header(text: str) -> _Header | None:
    return next((header for header in _possible_headers(text) if set(REQUIRED_COLUMNS) <= set(header.columns)), None)


def _possible_headers(text: str) -> Iterator[_Header]:
    """Yield each of the first lines, split at each delimiter in turn."""
    lines = itertools.islice(_lines(text[:MAX_CELL_LENGTH]), _LINES_SEARCHED_FOR_HEADER)
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            try:
                cells = next(csv.reader([line.removesuffix("\n")], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            yield _Header(number, delimiter, [column_name(markdown.plain(cell, delimiter)) for cell in cells])


def _estimate_lines(text: str) -> int:
    """Count lines closely enough for the row limit, and much faster than by parsing. A quoted cell may span lines."""
    line_count = text.count("\n")
    if line_count <= sheet.MAX_ROWS:
        return line_count
    return re.sub(r'"[^"]*"', "", text).count("\n") - 1


def _rows(text: str, header: _Header, source: str, warnings: list[str]) -> Iterator[Row]:
    """Yield the rows that hold data. Raise InputError if a row's cells don't line up with the header."""
    possible_split: InputError | None = None
    has_short_rows = False
    place, width = f"{source}, line", len(header.columns)
    positions = sheet.column_positions(tuple(header.columns))
    for number, cells in _parse_lines(text, header, source):
        if not any(cells) or _is_comment(cells) or markdown.is_rule(cells) or _repeats_header(cells, header.columns):
            continue
        if header.delimiter == "|" and len(cells) == 1:
            if re.search(r"\d", cells[0]):
                warnings.append(f"{place} {number}: this is no row of the table, and was not read")
            continue
        possible_split = _check_width(cells, header, f"{place} {number}") or possible_split
        has_short_rows = has_short_rows or len(cells) < len(header.columns)
        # If rows may leave out their last cells, a split value can hide in a row of the right length.
        if possible_split and has_short_rows:
            raise possible_split
        yield Row(place, number, positions, (*cells, *[""] * (width - len(cells))))


def _parse_lines(text: str, header: _Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each CSV record below the header."""
    csv.field_size_limit(MAX_CELL_LENGTH)
    lines = itertools.chain(itertools.islice(_lines(text), header.line_number, None), [_END_OF_FILE])
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.delimiter != "\t")
    # Most of an export's cells repeat from row to row. Sharing one string for each saves most of the memory.
    cleaned: dict[str, str] = {}
    while True:
        number = header.line_number + reader.line_num + 1
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(f"{source}, line {number}: {error}; is a quotation mark not closed?") from error
        if cells == [_END_OF_FILE]:
            return
        if cells and cells[-1].endswith(_END_OF_FILE):
            raise InputError(f"{source}, line {number}: a quotation mark is never closed")
        for cell in cells:
            if cell not in cleaned:
                cleaned[cell] = unescape_formula(markdown.plain(cell, header.delimiter))
        yield number, [cleaned[cell] for cell in cells]


def _lines(text: str) -> Iterator[str]:
    """Yield each line with its end. `io.StringIO` would copy the text at four bytes for each character."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _is_comment(cells: Sequence[str]) -> bool:
    """Return True for a `#` comment or a Markdown code fence."""
    return cells[0].startswith(("#", "```")) and not any(cells[1:])


def _repeats_header(cells: Sequence[str], columns: list[str]) -> bool:
    """Return True for a further header line, as in files that were joined."""
    index = columns.index("value")
    if index >= len(cells) or cells[index].lower() != "value":
        return False
    return [column_name(cell.lstrip("\ufeff")) for cell in cells] == columns


def _check_width(cells: Sequence[str], header: _Header, where: str) -> InputError | None:
    """Raise InputError for a row with too many cells, or whose value was split at an unquoted comma, as in `1,234`.

    If the next column may really hold the second number, return the error instead, for the caller to judge.
    """
    columns = header.columns
    index = columns.index("value")
    joined = ",".join(cells[index : index + 2])
    if header.delimiter == "," and re.fullmatch(r"[-+]?[\d.]+,\d[\d.]*", joined) and "," not in cells[index]:
        error = InputError(f'{where}: the value {joined} is split at its comma; put it in quotes, as "{joined}"')
        if len(cells) > len(columns) or columns[index + 1] in _TEXT_COLUMNS:
            raise error
        return error
    if extra_cells := [cell for cell in cells[len(columns) :] if cell]:
        raise InputError(
            f"{where}: {len(cells)} cells under a header of {len(columns)}, the last being {extra_cells[-1][:40]!r}; "
            f"put quotes around text that holds {header.delimiter!r}"
        )
    return None
