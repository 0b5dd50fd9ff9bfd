"""Grouping the rows of a table, which has one for each metric, into runs."""

import unicodedata
from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from labctl.errors import InputError
from labctl.importers.formats.table import columns
from labctl.importers.formats.table.sheet import Row, Sheet
from labctl.importers.formats.table.values import find_decimal_sign, read_metric
from labctl.importers.records import NOTHING, UNKNOWN_HOST, DecimalSign, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Metric, Run, RunStatus

_UNNAMED_CASE = "workload"
_KEY_COLUMNS = ("profile", "case", "host", "experiment", "experiment_started", "run")
"""With the round, attempt and status, these tell runs apart."""
_NAME_COLUMNS = ("host", "case", "profile", "metric")


@dataclass(slots=True)
class _PartialRun:
    """A run whose rows are still being read."""

    first_row: Row
    metrics: dict[str, Metric]
    headline: str = ""


def read_runs(sheet: Sheet, options: ImportOptions) -> ParsedFile:
    """Return the runs in a table, with warnings about whatever was guessed or skipped."""
    _check_no_gaps(sheet)
    decimal, warnings = (options.decimal, []) if options.decimal else find_decimal_sign(sheet)
    # The names in labctl's own export are exact. In other tables, one name may have been typed in several ways.
    if "experiment_started" not in sheet.columns:
        warnings += _merge_spellings(sheet.rows)
    groups = _take_groups(sheet)
    runs: list[ImportedRun] = []
    first_rows = array("q")
    while groups:
        for number, run in _read_group(groups.popleft(), decimal, options):
            first_rows.append(number)
            runs.append(run)
    if any(earlier > later for earlier, later in pairwise(first_rows)):
        runs = [runs[index] for index in sorted(range(len(runs)), key=first_rows.__getitem__)]
    return ParsedFile(runs, warnings + _check_unknown_columns(sheet))


def _take_groups(sheet: Sheet) -> deque[list[Row]]:
    """Move the rows out of the sheet, into groups that have the same key."""
    names = [name for name in _KEY_COLUMNS if name in sheet.columns]
    groups: dict[tuple[object, ...], list[Row]] = {}
    for row in sheet.rows:
        key = (*map(row.get, names), *_round_attempt_status(row))
        if key in groups:
            groups[key].append(row)
        else:
            groups[key] = [row]
    sheet.rows.clear()
    return deque(groups.values())


def _read_group(rows: Sequence[Row], decimal: DecimalSign, options: ImportOptions) -> Iterator[tuple[int, ImportedRun]]:
    """Yield the runs in rows of one key, each with its first row's number. A repeated metric starts a further run."""
    round, attempt, status = _round_attempt_status(rows[0])
    runs: list[_PartialRun] = []
    occurrences: dict[str, int] = {}
    for row in rows:
        name, metric = read_metric(row, decimal, options.better) if row.get("value") or status == "ok" else ("", None)
        index = occurrences[name] = occurrences.get(name, -1) + 1
        if index == len(runs):
            runs.append(_PartialRun(row, {}))
        if metric:
            runs[index].metrics[name] = metric
            if columns.keyword(row, "headline", columns.BOOLEANS):
                runs[index].headline = name
    for partial in runs:
        row = partial.first_row
        host = row.get("host") or options.host or UNKNOWN_HOST
        case = row.get("case") or options.case or _UNNAMED_CASE
        profile, metrics, headline = row.get("profile"), partial.metrics, partial.headline
        run = Run(host, case, profile, round, attempt, status, metrics, headline, params=NOTHING, identity=NOTHING)
        yield row.number, columns.describe_run(row, run)


def _round_attempt_status(row: Row) -> tuple[int | None, int, RunStatus]:
    attempt = columns.whole_number(row, "attempt")
    status = columns.keyword(row, "status", columns.RUN_STATUSES)
    return columns.whole_number(row, "round"), 1 if attempt is None else attempt, status or "ok"


def _check_no_gaps(sheet: Sheet) -> None:
    """Refuse a key column that is filled in only some rows, as merged cells leave it. Those rows would be misfiled."""
    used = [name for name in _KEY_COLUMNS if name in sheet.columns and any(row.get(name) for row in sheet.rows)]
    for row in sheet.rows:
        for name in used:
            if not row.get(name):
                raise row.error(f"the {name} is empty, unlike in other rows; fill it in, or remove the row")


def _check_unknown_columns(sheet: Sheet) -> list[str]:
    """Refuse a misspelt column, and return a warning about other unknown ones: they may be what tells runs apart."""
    unknown = columns.unknown_columns(sheet.columns)
    for name in unknown:
        if closest := columns.closest_column(name, sheet.columns):
            raise InputError(f"{sheet.source}: the column {name!r} is unknown; rename it {closest!r}, or remove it")
    if not unknown:
        return []
    return [f"{sheet.source}: not read: {', '.join(unknown)}. If that tells cases apart, put it in a column `case`."]


def _merge_spellings(rows: Sequence[Row]) -> list[str]:
    """Give names that differ only in letter case, spaces or a final full stop their most common spelling.

    Return a warning for each spelling that was replaced.
    """
    warnings = []
    for column in _NAME_COLUMNS:
        most_common: dict[str, str] = {}
        replacements = {}
        for spelling, _ in Counter(row.get(column) for row in rows).most_common():
            folded = " ".join(unicodedata.normalize("NFKC", spelling).casefold().rstrip(".").split())
            if spelling and (usual := most_common.setdefault(folded, spelling)) != spelling:
                replacements[spelling] = usual
        for row in rows if replacements else ():
            if new := replacements.get(row.get(column)):
                position = row.positions[column]
                row.texts = (*row.texts[:position], new, *row.texts[position + 1 :])
        warnings += [f"The {column} {old!r} was read as {new!r}." for old, new in replacements.items()]
    return warnings
