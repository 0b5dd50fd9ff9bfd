"""Tables as a JSON list of flat objects, which is what `labctl export --format json` writes."""

import json
import re
from typing import Any

from labctl.errors import InputError
from labctl.importers.formats.table import sheet
from labctl.importers.formats.table.runs import read_runs
from labctl.importers.formats.table.sheet import Row, Sheet, column_name
from labctl.importers.records import ImportOptions, ParsedFile
from labctl.text import escape_surrogates

_SHAPE = "must be a list of flat objects, as `labctl export --format json` writes"


def detect(text: str) -> bool:
    """Return True if the text starts like a JSON list."""
    return bool(re.match(r"\s*\[\s*[\[\]{]", text))


def check_not_an_object(text: str, source: str) -> None:
    """Raise InputError, naming the shape that is needed, if a file that no format detected is a JSON object."""
    if re.match(r'\s*\{\s*["}]', text):
        raise InputError(f"{source}: {_SHAPE}")


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return the runs in the table, which has one object for each row."""
    objects = _parse(text, source)
    sheet.check_row_count(len(objects), source)
    columns: dict[str, None] = {}
    rows = []
    for number, pairs in enumerate(objects, 1):
        where = f"{source}, object {number}"
        if not isinstance(pairs, tuple) or any(isinstance(value, list | tuple) for _, value in pairs):
            raise InputError(f"{where}: the file {_SHAPE}")
        names = [column_name(key) for key, _ in pairs]
        sheet.check_columns(names, where, check_required=number == 1)
        columns.update(dict.fromkeys(names))
        cells = (_cell_text(value) for _, value in pairs)
        rows.append(Row.of(f"{source}, object", number, dict(zip(names, cells, strict=True))))
    return read_runs(Sheet(source, list(columns), rows, delimiter=","), options)


def _parse(text: str, source: str) -> list[Any]:
    """Parse a JSON list. Objects become tuples of pairs, so that a repeated key shows, and numbers stay text."""
    try:
        document: list[Any] = json.loads(
            text, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str
        )
    except RecursionError:
        raise InputError(f"{source}: nested too deep; it {_SHAPE}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from error
    return document


def _cell_text(value: str | bool | None) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    return escape_surrogates(value.strip())
