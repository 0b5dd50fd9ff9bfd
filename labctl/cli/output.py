"""Sending a report or a table to stdout, or to the file that `-o` names."""

import io
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TextIO

from labctl import paths
from labctl.analysis.summary import Summary
from labctl.operations.export import ReportFormat, render_report, report_format_for
from labctl.operations.output_file import open_output


class Destination:
    """Where a command's output goes."""

    def __init__(self, path: Path | None = None) -> None:
        self.file = None if path is None or str(path) in ("-", "/dev/stdout") else path
        """None for stdout."""

    @property
    def terminal_width(self) -> int | None:
        """The width in columns, or None if the output does not go to a terminal."""
        if self.file or not sys.stdout.isatty():
            return None
        return shutil.get_terminal_size().columns

    def report_format(self, requested: ReportFormat | None, as_json: bool) -> ReportFormat:
        """Return the format that `--json`, `--format` or the file's extension asks for, in that order."""
        if as_json:
            return "json"
        return requested or (report_format_for(self.file) if self.file else "text")

    def write(self, report: str, format: ReportFormat | Literal["csv"]) -> None:
        """Write a rendered report. It is in UTF-8, except for plain text on stdout, which follows the locale."""
        if self.file:
            with open_output(self.file, paths.history_file()) as file:
                file.write(report + "\n")
        else:
            print(report, file=sys.stdout if format == "text" else utf8_stdout(), flush=True)


def utf8_stdout() -> TextIO:
    """Return stdout, switched to UTF-8 for output that other programs read."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    return sys.stdout


def print_brief_report(summaries: Sequence[Summary], as_json: bool) -> None:
    """Print the short report with which `run` and `import` end."""
    stdout = Destination()
    format = stdout.report_format(None, as_json)
    as_array = len(summaries) > 1
    stdout.write(
        render_report(summaries, format, as_array=as_array, brief=True, terminal_width=stdout.terminal_width), format
    )
