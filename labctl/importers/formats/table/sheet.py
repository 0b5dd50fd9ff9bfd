"""A table as rows of named text cells, and the checks on its header and size."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from labctl.errors import InputError
from labctl.text import escape_surrogates

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1000
REQUIRED_COLUMNS = ("metric", "value")


@dataclass(slots=True)
class Row:
    """One row of a table. A large table has a million, so the rows share all that they can."""

    place: str
    """The file, and `line` or whatever else `number` counts."""
    number: int
    positions: Mapping[str, int]
    """The index of each column in `texts`."""
    texts: tuple[str, ...]

    @classmethod
    def of(cls, place: str, number: int, cells: Mapping[str, str]) -> Self:
        """Return a row with these cells, by column."""
        return cls(place, number, column_positions(tuple(cells)), tuple(cells.values()))

    @property
    def where(self) -> str:
        """The file and line, for messages."""
        return f"{self.place} {self.number}"

    def get(self, column: str) -> str:
        """Return a cell's text, which is empty if the table has no such column."""
        position = self.positions.get(column)
        return "" if position is None else self.texts[position]

    def error(self, problem: str) -> InputError:
        """Return an error that names this row."""
        return InputError(f"{self.where}: {problem}")


@dataclass(frozen=True)
class Sheet:
    """A whole table."""

    source: str
    """The file, for messages."""
    columns: Sequence[str]
    rows: list[Row]
    """`read_runs` empties this list as it goes, to save memory."""
    delimiter: str
    """A hint at the decimal sign. JSON counts as having commas, since both go with decimal points."""


@lru_cache(maxsize=64)
def column_positions(columns: tuple[str, ...]) -> Mapping[str, int]:
    """Return the index of each column."""
    return {name: position for position, name in enumerate(columns)}


def column_name(heading: str) -> str:
    """Return a column's heading in its standard spelling: lower case, with `_` for spaces and hyphens."""
    return "_".join(escape_surrogates(heading).lower().replace("-", " ").split())


def check_columns(columns: Sequence[str], where: str, *, check_required: bool = True) -> None:
    """Raise InputError if there are too many columns, one is repeated or missing, or they are another export's."""
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{where}: more than the limit of {MAX_COLUMNS:,} columns")
    names = [name for name in columns if name]
    if level := _other_export_level(names):
        raise InputError(f"{where}: this is an export of {level}; only `labctl export --level runs` can be imported")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{where}: the column {repeated!r} is there twice")
    if check_required and (missing := [name for name in REQUIRED_COLUMNS if name not in names]):
        similar = difflib.get_close_matches(missing[0], names, 1)
        advice = f"is it {similar[0]!r}?" if similar else "each row needs a profile, a metric and a value"
        raise InputError(f"{where}: there is no column {missing[0]!r}; {advice}")


def check_row_count(count: int, source: str) -> None:
    """Raise InputError if a table has too many rows."""
    if count > MAX_ROWS:
        raise InputError(f"{source}: more than the limit of {MAX_ROWS:,} rows; split the file")


def _other_export_level(columns: Sequence[str]) -> str | None:
    """Return the level of the labctl export that has these columns, unless that is `runs`."""
    if "experiment" not in columns:
        return None
    if "relative" in columns:
        return "comparisons"
    if "elapsed_s" in columns and "metric" not in columns:
        return "samples"
    if "user_percent" in columns and "metric" not in columns:
        return "cores"
    return None
