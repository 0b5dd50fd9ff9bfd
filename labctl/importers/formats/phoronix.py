"""The Phoronix Test Suite's CSV, which has a column for each profile and a row for each test."""

import re

from labctl.errors import InputError
from labctl.importers.formats.table.grids import has_number, split_cells
from labctl.importers.formats.table.runs import read_runs
from labctl.importers.formats.table.sheet import Row, Sheet
from labctl.importers.metrics import metric_name, time_unit
from labctl.importers.records import ImportOptions, ParsedFile

_RESULT = re.compile(r'(?i)([,;\t]) *"?[HL]IB"? *\1')
_DIRECTIONS = {"HIB": "higher", "LIB": "lower"}
_SEARCHED_LENGTH = 1 << 20


def detect(text: str) -> bool:
    """Return True if the second cell of a row is HIB or LIB, for higher or lower is better."""
    return _delimiter(text) is not None


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return a run for each cell that is not empty. The table that describes the machines is skipped."""
    delimiter = _delimiter(text)
    assert delimiter, "`detect` has accepted the text"
    place = f"{source}, line"
    profiles: list[str] = []
    in_results = False
    unmarked: list[int] = []
    rows, warnings = [], []
    for number, line in enumerate(text.split("\n"), 1):
        test, better, *values = [*split_cells(line, delimiter), "", ""]
        if not test and not better and any(values):
            profiles, in_results, unmarked = values, False, []
        elif better.upper() in _DIRECTIONS:
            in_results = True
            if any(value and not "".join(profiles[index : index + 1]) for index, value in enumerate(values)):
                raise InputError(
                    f"{place} {number}: a result has no name above it; keep the row that names the columns"
                )
            cells = {"case": test, "metric": _metric(test), "better": _DIRECTIONS[better.upper()]}
            for profile, value in zip(profiles, values, strict=False):
                if has_number([value]):
                    rows.append(Row.of(place, number, {**cells, "profile": profile, "value": value}))
                elif value:
                    warnings.append(f"{place} {number}: {value[:40]!r} under {profile} is no number, and was not read")
        elif test and (any(values) or re.search(r"\d", test)):
            unmarked.append(number)
        if in_results:
            warnings += [f"{place} {number}: this row has neither HIB nor LIB, and was not read" for number in unmarked]
            unmarked = []
    parsed = read_runs(Sheet(source, ["case", "metric", "better", "profile", "value"], rows, delimiter), options)
    return ParsedFile(parsed.runs, parsed.warnings + warnings)


def _delimiter(text: str) -> str | None:
    for line in text[:_SEARCHED_LENGTH].split("\n"):
        if (match := _RESULT.search(line)) and "".join(split_cells(line, match[1])[1:2]).upper() in _DIRECTIONS:
            return match[1]
    return None


def _metric(test: str) -> str:
    """Return the name for the unit that a test's name ends with, such as `(Reqs/sec)`."""
    match = re.search(r"\(((?:[^()]|\([^()]*\))+)\)$", test)
    scale = match[1] if match else ""
    if unit := time_unit(scale):
        return f"latency_{unit}" if "latency" in test.lower() else f"elapsed_{unit}"
    return metric_name(scale) or "value"
