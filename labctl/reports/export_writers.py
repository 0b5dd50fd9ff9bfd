"""Write an export's rows as CSV or JSON, without holding them all in memory."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from labctl.csv_cells import escape_formula


class RowGroup(NamedTuple):
    """Rows that begin with the same cells. Escaping those cells once for all the rows saves much of the time."""

    shared: Sequence[Any]
    endings: Iterable[Sequence[Any]] = ((),)
    """The rest of each row: only numbers and times, which need no escaping. By default there is one row, with none."""


def write_csv(columns: Sequence[str], groups: Iterable[RowGroup], file: TextIO) -> None:
    """Write a header and the rows. No text is left for a spreadsheet to take as a formula."""
    file.write(_csv_text([columns]))
    for shared, endings in groups:
        start = _csv_text([map(_csv_cell, shared)]).removesuffix("\n")
        file.writelines(f"{start},{ending}\n" if ending else f"{start}\n" for ending in _csv_text(endings).splitlines())


def write_json(columns: Sequence[str], groups: Iterable[RowGroup], file: TextIO) -> None:
    """Write an array with one object for each row, each on its own line."""
    separator = "\n"
    file.write("[")
    for shared, endings in groups:
        for ending in endings:
            file.write(separator + json.dumps(dict(zip(columns, (*shared, *ending), strict=True))))
            separator = ",\n"
    file.write("\n]\n")


def _csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return escape_formula(value) if isinstance(value, str) else value
