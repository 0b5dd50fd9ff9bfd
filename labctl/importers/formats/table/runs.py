"""Rows of metrics to runs."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace

from labctl.errors import InputError
from labctl.importers import metrics
from labctl.importers.formats.table import columns
from labctl.importers.formats.table.rows import Row, Sheet
from labctl.importers.numbers import NumberCell, decimal_sign, read_number
from labctl.importers.records import UNKNOWN_HOST, Decimal, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Better, Metric, Run

_UNNAMED_CASE = "workload"
_WITH_UNIT = re.compile(r"(.*\d\.?)\s*([^\W\d_]+|%)")
_DIRECTIONS: dict[str, Better] = {"higher": "higher", "lower": "lower"}
_TELL_APART = ("profile", "case", "host", "experiment", "experiment_started", "run")
_NAMES = ("host", "case", "profile", "metric")


def read_sheet(sheet: Sheet, choices: ImportOptions) -> ParsedFile:
    _require_filled(sheet)
    decimal, warnings = (choices.decimal, []) if choices.decimal else _decimal(sheet)
    # An export's names are exact. Anyone else's may have been typed twice.
    rows, respelt = (sheet.rows, []) if "experiment_started" in sheet.columns else _respelt(sheet.rows)
    runs: dict[tuple[object, ...], tuple[ImportedRun, dict[str, Metric]]] = {}
    repeats: Counter[tuple[object, ...]] = Counter()
    for row in rows:
        run = _run(row, choices)
        name, metric = _metric(row, decimal, choices.better) if row.get("value") or run.status == "ok" else ("", None)
        which = (*map(row.get, _TELL_APART), run.round, run.attempt, run.status)
        # A metric that comes again belongs to a further run.
        repeats[which, name] += 1
        key = (which, repeats[which, name])
        entry, own = runs[key] = runs.get(key) or (columns.entry(row, run), {})
        if metric:
            own[name] = metric
            if columns.keyword(row, "headline", columns.TRUTHS):
                runs[key] = replace(entry, run=replace(entry.run, headline=name)), own
    entries = [replace(entry, run=replace(entry.run, metrics=own)) for entry, own in runs.values()]
    return ParsedFile(entries, [*warnings, *respelt, *_unread_columns(sheet)])


def _run(row: Row, choices: ImportOptions) -> Run:
    attempt = columns.whole_number(row, "attempt")
    return Run(
        row.get("host") or choices.host or UNKNOWN_HOST,
        row.get("case") or choices.case or _UNNAMED_CASE,
        row.get("profile"),
        columns.whole_number(row, "round"),
        1 if attempt is None else attempt,
        columns.keyword(row, "status", columns.RUN_STATUSES) or "ok",
    )


def _require_filled(sheet: Sheet) -> None:
    """A gap, as merged cells or a file that was cut leave, would put a row where it doesn't belong."""
    used = [name for name in _TELL_APART if any(name in row.cells for row in sheet.rows)]
    for row in sheet.rows:
        for name in used:
            if name not in row.cells:
                raise row.error(f"the {name} is empty, unlike in other rows; fill it in, or remove the row")


def _unread_columns(sheet: Sheet) -> list[str]:
    """One may be what tells the runs apart, so none is passed over in silence."""
    names = columns.unread(sheet.columns)
    for name in names:
        if meant := columns.closest_column(name, sheet.columns):
            raise InputError(f"{sheet.source}: the column {name!r} is unknown; rename it {meant!r}, or remove it")
    if not names:
        return []
    return [f"{sheet.source}: not read: {', '.join(names)}. If that tells cases apart, put it in a column `case`."]


def _decimal(sheet: Sheet) -> tuple[Decimal, list[str]]:
    """Semicolons go with decimal commas. Tabs go with either, so there a guess is made only if no ratio rests on it."""
    values = [NumberCell(row.where, _split_value(row)[0]) for row in sheet.rows]
    alike = sheet.delimiter != ";" and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}|", it.text) for it in values)
    decimal = decimal_sign(values, point_is_usual=sheet.delimiter == "," or alike)
    if values and alike and sheet.delimiter != ",":
        first = values[0]
        return decimal, [
            f"{first.where}: {first.text} was read as a fraction; `--decimal comma` reads it as thousands."
        ]
    return decimal, []


def _split_value(row: Row) -> tuple[str, str]:
    """The number and its unit."""
    match = _WITH_UNIT.fullmatch(text := row.get("value")[:100])
    return (match[1], match[2]) if match else (text, row.get("unit"))


def _metric(row: Row, decimal: Decimal, usual: Better | None) -> tuple[str, Metric]:
    name = row.get("metric")
    if not name or not row.get("value"):
        problem = f"the {'value' if name else 'metric'} is empty"
        raise row.error(f"{problem}; fill it in, remove the row, or give it the status `failed`")
    number, unit = _split_value(row)
    value = read_number(NumberCell(row.where, number), decimal)
    own = metrics.split_unit(name)[1]
    if (given := metrics.time_unit(unit)) and metrics.direction(name) != "higher":
        name, own = (name, own) if own else (f"{name}_us", "us")
        value = float(f"{value * metrics.SECONDS[given] / metrics.SECONDS[own]:.15g}")
    elif number != row.get("value") and unit.lower() not in re.findall(
        r"[^\W_]+|%", name.lower().replace("percent", "%")
    ):
        raise row.error(f"{row.get('value')!r} has the unit {unit!r}; give a plain number, or a time such as 944 us")
    elif unit and not given and number == row.get("value") and unit.lower() not in name.lower():
        # Figures in other units can't be converted, so each unit makes a metric of its own.
        name = f"{name} ({unit})"
    better = columns.keyword(row, "better", _DIRECTIONS) or metrics.direction(name) or usual
    if not better:
        raise row.error(
            f"the name {name[:60]!r} doesn't tell whether higher or lower is better; add a column `better`, or --better"
        )
    return name, Metric(value, better)


def _respelt(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """Names that differ only in letter case, spaces or a full stop are one name, spelt as it mostly is."""
    spellings = Counter((column, row.get(column)) for row in rows for column in _NAMES if column in row.cells)
    usual: dict[tuple[str, str], str] = {}
    changes = {}
    for (column, typed), _ in spellings.most_common():
        plain = " ".join(unicodedata.normalize("NFKC", typed).casefold().rstrip(".").split())
        if (name := usual.setdefault((column, plain), typed)) != typed:
            changes[column, typed] = name
    if changes:
        rows = [Row(row.where, {key: changes.get((key, it), it) for key, it in row.cells.items()}) for row in rows]
    return rows, [f"The {column} {typed!r} was taken for {name!r}." for (column, typed), name in changes.items()]
