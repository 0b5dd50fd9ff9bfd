"""The list of import formats. To add one, write a module with `detect` and `read`, and put it in `FORMATS`."""

from typing import Protocol

from labctl.errors import InputError
from labctl.importers.formats import awr, csv_table, json_table, pgbench
from labctl.importers.records import ImportOptions, ParsedFile


class Format(Protocol):
    """A module that reads one kind of file."""

    def detect(self, text: str) -> bool:
        """Return True if the text is in this format."""

    def read(self, text: str, source: str, options: ImportOptions) -> ParsedFile:
        """Return the runs in the text, or raise InputError. `source` names the file in messages."""


FORMATS: list[Format] = [json_table, csv_table, pgbench, awr]
"""The first that detects a file reads it. Tables come first, because their cells may quote a program's output."""


def parse_file(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Read a file's text in the format that its content shows. Raise InputError if it is in none."""
    for file_format in FORMATS:
        if file_format.detect(text):
            return file_format.read(text, source, options)
    csv_table.check_partial_header(text, source)
    problem = "not in a known format" if text.strip() else "empty"
    raise InputError(
        f"{source}: {problem}; labctl reads CSV with the columns profile, metric and value, its own exports, "
        "pgbench's output and AWR reports"
    )
