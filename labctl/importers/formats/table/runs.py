"""Grouping the rows of a table, which has one for each metric, into runs."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from labctl.errors import InputError
from labctl.importers.formats.table import columns
from labctl.importers.formats.table.sheet import Row, Sheet
from labctl.importers.formats.table.values import find_decimal_sign, read_metric
from labctl.importers.records import UNKNOWN_HOST, DecimalSign, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Metric, Run

_UNNAMED_CASE = "workload"
_KEY_COLUMNS = ("profile", "case", "host", "experiment", "experiment_started", "run")
"""With the round, attempt and status, these tell runs apart."""
_NAME_COLUMNS = ("host", "case", "profile", "metric")


@dataclass(slots=True)
class _PartialRun:
    """A run whose rows are still being read."""

    imported: ImportedRun
    metrics: dict[str, Metric] = field(default_factory=dict)
    headline: str = ""

    def finish(self) -> ImportedRun:
        return replace(self.imported, run=replace(self.imported.run, metrics=self.metrics, headline=self.headline))


def read_runs(sheet: Sheet, options: ImportOptions) -> ParsedFile:
    """Return the runs in a table, with warnings about whatever was guessed or skipped."""
    _check_no_gaps(sheet)
    decimal, warnings = (options.decimal, []) if options.decimal else find_decimal_sign(sheet)
    rows = sheet.rows
    # The names in labctl's own export are exact. In other tables, one name may have been typed in several ways.
    if "experiment_started" not in sheet.columns:
        rows, spelling_warnings = _merge_spellings(rows)
        warnings += spelling_warnings
    runs = _group_rows(rows, decimal, options)
    return ParsedFile(runs, warnings + _check_unknown_columns(sheet))


def _group_rows(rows: Sequence[Row], decimal: DecimalSign, options: ImportOptions) -> list[ImportedRun]:
    """Make one run of the rows that have the same key. A metric that comes again under a key starts a further run."""
    runs: dict[tuple[object, ...], _PartialRun] = {}
    occurrences: Counter[tuple[object, ...]] = Counter()
    for row in rows:
        run = _empty_run(row, options)
        name, metric = "", None
        if row.get("value") or run.status == "ok":
            name, metric = read_metric(row, decimal, options.better)
        key = (*map(row.get, _KEY_COLUMNS), run.round, run.attempt, run.status)
        occurrences[key, name] += 1
        run_key = (key, occurrences[key, name])
        if run_key not in runs:
            runs[run_key] = _PartialRun(columns.describe_run(row, run))
        if metric:
            runs[run_key].metrics[name] = metric
            if columns.keyword(row, "headline", columns.BOOLEANS):
                runs[run_key].headline = name
    return [partial.finish() for partial in runs.values()]


def _empty_run(row: Row, options: ImportOptions) -> Run:
    attempt = columns.whole_number(row, "attempt")
    return Run(
        host=row.get("host") or options.host or UNKNOWN_HOST,
        case=row.get("case") or options.case or _UNNAMED_CASE,
        profile=row.get("profile"),
        round=columns.whole_number(row, "round"),
        attempt=1 if attempt is None else attempt,
        status=columns.keyword(row, "status", columns.RUN_STATUSES) or "ok",
    )


def _check_no_gaps(sheet: Sheet) -> None:
    """Refuse a key column that is filled in only some rows, as merged cells leave it. Those rows would be misfiled."""
    used = [name for name in _KEY_COLUMNS if any(name in row.cells for row in sheet.rows)]
    for row in sheet.rows:
        for name in used:
            if name not in row.cells:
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


def _merge_spellings(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Give names that differ only in letter case, spaces or a final full stop their most common spelling.

    Return the rows, and a warning for each spelling that was replaced.
    """
    counts = Counter((column, row.get(column)) for row in rows for column in _NAME_COLUMNS if column in row.cells)
    most_common: dict[tuple[str, str], str] = {}
    replacements = {}
    for (column, spelling), _ in counts.most_common():
        folded = " ".join(unicodedata.normalize("NFKC", spelling).casefold().rstrip(".").split())
        usual = most_common.setdefault((column, folded), spelling)
        if usual != spelling:
            replacements[column, spelling] = usual
    if not replacements:
        return rows, []
    merged = [
        Row(row.where, {column: replacements.get((column, cell), cell) for column, cell in row.cells.items()})
        for row in rows
    ]
    return merged, [f"The {column} {old!r} was read as {new!r}." for (column, old), new in replacements.items()]
