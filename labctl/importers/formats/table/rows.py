"""CSV and JSON files as rows of named text cells, however they were saved."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labctl.csv_cells import unescape_formula
from labctl.errors import InputError
from labctl.text import suggestion

MOST_ROWS = 1_000_000
MOST_COLUMNS = 1000
LONGEST_CELL = 1 << 20
_MOST_TITLE_LINES = 100
_DELIMITERS = ",;\t|"
_NEEDED = ("metric", "value")
_FOR_WORDS = ("", "unit", "note", "notes", "comment", "comments")
_OTHER_LEVELS = {"relative": "comparisons", "elapsed_s": "samples", "user_percent": "cores"}


@dataclass(frozen=True)
class Row:
    where: str
    """Its file and line."""
    cells: dict[str, str]
    """Without the empty ones."""

    def get(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")


@dataclass(frozen=True)
class Sheet:
    source: str
    columns: Sequence[str]
    rows: list[Row]
    delimiter: str
    """A comma for JSON, which also has decimal points."""


def read_csv(text: str, source: str) -> Sheet | None:
    """None if it has no header with `metric` and `value`."""
    for skipped, line in enumerate(_first_lines(text)):
        for delimiter in _DELIMITERS:
            if set(_NEEDED) <= set(columns := _header(line, delimiter)):
                _check_columns(columns, f"{source}, line {skipped + 1}")
                _check_length(_count_rows(text) - skipped, source)
                return Sheet(source, columns, [*_csv_rows(text, skipped, delimiter, columns, source)], delimiter)
    return None


def why_no_header(text: str, source: str) -> InputError:
    """For a file that no importer knows."""
    for number, line in enumerate(_first_lines(text), 1):
        for columns in (_header(line, delimiter) for delimiter in _DELIMITERS):
            if len(columns) > 1 and {"profile", *_NEEDED} & {*columns}:
                _check_columns(columns, f"{source}, line {number}")
    return InputError(
        f"{source}: {'not in a known format' if text.strip() else 'empty'}; labctl reads CSV with the columns profile, "
        "metric and value, its own exports, pgbench's output and AWR reports"
    )


def read_json(text: str, source: str) -> Sheet:
    shape = "must be a list of flat objects, as `labctl export --format json` writes"
    try:
        # As pairs, so that a key that is given twice can be seen. Numbers keep their digits.
        data = json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
    except RecursionError:
        raise InputError(f"{source}: nested too deep; it {shape}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from error
    if not isinstance(data, list):
        raise InputError(f"{source}: {shape}")
    columns: dict[str, None] = {}

    def rows() -> Iterator[Row]:
        for number, pairs in enumerate(data, 1):
            where = f"{source}, object {number}"
            if not isinstance(pairs, tuple) or any(isinstance(value, list | tuple) for _, value in pairs):
                raise InputError(f"{where}: the file {shape}")
            names = [_column(key) for key, _ in pairs]
            _check_columns(names, where, needed=number == 1)
            columns.update(dict.fromkeys(names))
            values = ("" if it is None else json.dumps(it) if isinstance(it, bool) else _whole(it) for _, it in pairs)
            yield Row(where, {name: it for name, it in zip(names, values, strict=True) if it})

    _check_length(len(data), source)
    found = list(rows())
    return Sheet(source, [*columns], found, ",")


def _whole(text: str) -> str:
    """JSON can spell half of a surrogate pair, which can't be stored."""
    return text.strip().encode(errors="backslashreplace").decode()


def _first_lines(text: str) -> list[str]:
    return text[:LONGEST_CELL].split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]


def _header(line: str, delimiter: str) -> list[str]:
    try:
        return [_column(it) for it in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _column(name: str) -> str:
    return "_".join(_whole(name).lower().replace("-", " ").split())


def _check_columns(columns: Sequence[str], where: str, *, needed: bool = True) -> None:
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"{where}: more than the limit of {MOST_COLUMNS:,} columns")
    names = [it for it in columns if it]
    for column, level in _OTHER_LEVELS.items():
        if column in names and "experiment" in names and (level == "comparisons" or "metric" not in names):
            raise InputError(
                f"{where}: this is an export of {level}; only `labctl export --level runs` can be imported"
            )
    if len(set(names)) < len(names):
        raise InputError(f"{where}: the column {next(it for it in names if names.count(it) > 1)!r} is there twice")
    for name in _NEEDED if needed else ():
        if name not in names:
            close = suggestion(name, names)
            seen = f"is it {close.removeprefix('did you mean ')}" if close.endswith("?") else ""
            raise InputError(
                f"{where}: there is no column {name!r}; {seen or 'each row needs a profile, a metric and a value'}"
            )


def _csv_rows(text: str, skipped: int, delimiter: str, columns: list[str], source: str) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_CELL)
    lines = itertools.islice(io.StringIO(text), skipped + 1, None)
    # A NUL, which no text file has, marks the end. In a cell it shows a quotation mark that was never closed.
    reader = csv.reader(itertools.chain(lines, ["\0"]), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    known: dict[str, str] = {}
    doubt, ragged = None, False
    while True:
        where = f"{source}, line {skipped + reader.line_num + 2}"
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(f"{where}: {error}; is a quotation mark not closed?") from error
        if cells == ["\0"]:
            return
        if cells and cells[-1].endswith("\0"):
            raise InputError(f"{where}: a quotation mark is never closed")
        # Most of an export's cells repeat from row to row, and one copy of each is enough.
        cells = [known.get(it) or known.setdefault(it, unescape_formula(it.strip())) for it in cells]
        if any(cells) and not _is_aside(cells, columns):
            doubt = _check_width(cells, columns, delimiter, where) or doubt
            ragged = ragged or len(cells) < len(columns)
            # Where rows leave out their last cells, a split value can hide in a row of the right length.
            if doubt and ragged:
                raise doubt
            yield Row(where, {name: it for name, it in zip(columns, cells, strict=False) if it})


def _is_aside(cells: Sequence[str], columns: Sequence[str]) -> bool:
    """A comment, a code fence, or the header again, as where files were joined."""
    if cells[0].startswith(("#", "```")) and not any(cells[1:]):
        return True
    at = columns.index("value")
    return (
        at < len(cells) and cells[at].lower() == "value" and [_column(it.lstrip("\ufeff")) for it in cells] == columns
    )


def _check_width(cells: Sequence[str], columns: Sequence[str], delimiter: str, where: str) -> InputError | None:
    """An unquoted `1,234` makes a row too long, or spills into the next column. Gives the error if that only may be."""
    at = columns.index("value")
    split = delimiter == "," and re.fullmatch(r"[-+]?[\d.]+,\d[\d.]*", ",".join(cells[at : at + 2]))
    unnamed = [cell for name, cell in itertools.zip_longest(columns, cells) if cell and not name]
    if split and "," not in cells[at]:
        error = InputError(f'{where}: the value {split[0]} is split at its comma; put it in quotes, as "{split[0]}"')
        if len(cells) > len(columns) or columns[at + 1] in _FOR_WORDS:
            raise error
        return error
    if any(cells[len(columns) :]):
        raise InputError(
            f"{where}: {len(cells)} cells under a header of {len(columns)}, the last being {unnamed[-1][:40]!r}; "
            f"put quotes around text that holds {delimiter!r}"
        )
    return None


def _check_length(count: int, source: str) -> None:
    if count > MOST_ROWS:
        raise InputError(f"{source}: more than the limit of {MOST_ROWS:,} rows; split the file")


def _count_rows(text: str) -> int:
    """Near enough for the limit, and far sooner than by reading them. A quoted cell may hold line ends."""
    if (lines := text.count("\n")) <= MOST_ROWS:
        return lines
    return re.sub(r'"[^"]*"', "", text).count("\n") - 1
