"""Tables that are made by hand, with a column for each profile, for each metric or for each repeat.

Each value becomes a row with `metric` and `value`, so that it is read by the rules of any other table.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from labctl.errors import InputError
from labctl.importers.formats.table import sheet
from labctl.importers.formats.table.grids import Grid, find_grids, has_number
from labctl.importers.formats.table.runs import read_runs
from labctl.importers.formats.table.sheet import Row, Sheet, column_name
from labctl.importers.metrics import direction, metric_name, time_unit
from labctl.importers.records import ImportOptions, ParsedFile

_KEYS = {
    **{name: name for name in ("experiment", "host", "round", "unit", "better", "status")},
    **dict.fromkeys(("metric", "metrics", "measure", "measurement"), "metric"),
    **dict.fromkeys(
        ("profile", "config", "configuration", "mitigations", "mitigation", "setting", "variant"), "profile"
    ),
    **dict.fromkeys(("case", "test", "benchmark", "workload", "scenario", "query", "operation"), "case"),
    **dict.fromkeys(("run", "iteration", "trial", "repeat", "#"), "run"),
}
"""The column of an ordinary table that each heading stands for."""
_PARAMETER = re.compile(r"(clients?|threads?|connections?|sessions?|users?|concurrency|scale|size|cpus|cores|jobs)")
_DERIVED = re.compile(
    r"(?i)\b(change|diff|difference|delta|ratio|relative|speed-?up|slow-?down|overhead|cost|impact|loss|gain|drop"
    r"|regression|improvement|degradation|penalty|vs|std ?dev|stdev|sd|std|cv)\b|[Δ±σ]|^%$"
)
_AVERAGE = re.compile(r"(?i)(mean|avg\.?|average|median|geomean|min|max|best|worst|total|sum)( \(.*\))?")
_REMARK = re.compile(r"(?i)notes?|comments?|remarks?|date|time|timestamp")
_REPEAT = re.compile(
    r"(?i)(?:(?P<label>.+?)[ _-]+)?(?P<noun>run|round|trial|iteration|iter|repeat|rep|try|sample|r|#)"
    r"[ _#-]*(?P<number>\d{1,6})(?: *(?P<unit>\(.+\)))?"
)
_SIDE = re.compile(
    r"(?i)(?<![^\W_])((?:\w+=)[\w,]+|before|after|off|on|baseline|default|(?:un)?patched|(?:un)?mitigated|old|new)(?![^\W_])"
)
_NUMBER_WITH_UNIT = re.compile(
    r"(?P<number>[-+−]?[.,]?\d.*?) *(?P<unit>(?:[^\W\d_]{2,}|s|%)(?:/\w+)?)?(?: *(?:±|\+/-|\().*)?"
)
_NO_VALUE = ("-", "–", "—", "n/a", "na")
_LINES_SEARCHED = 200


@dataclass
class _Layout:
    """What each column of a table holds, by its index."""

    shape: Literal["profiles", "metrics", "repeats"] = "profiles"
    keys: dict[str, int] = field(default_factory=dict)
    parameters: list[int] = field(default_factory=list)
    values: list[int] = field(default_factory=list)
    unread: list[int] = field(default_factory=list)


def detect(text: str) -> bool:
    """Return True if one of the first lines is the header of such a table."""
    return any(find_grids("\n".join(text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]), _is_header))


def table_lines(text: str) -> Iterator[list[int]]:
    """Yield the line numbers of each table, but for those that are only aligned with spaces, as programs' own are."""
    for grid in find_grids(text, _is_header):
        if grid.delimiter.strip(" "):
            yield [grid.line_number, *(number for number, _ in grid.rows)]


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return the runs in all the tables of a file. If there are several, each is a case, named after its title."""
    sheet.check_row_count(text.count("\n"), source)
    grids = list(find_grids(text, _is_header))
    titles = [grid.title for grid in grids]
    parsed = ParsedFile([])
    for position, grid in enumerate(grids, 1):
        grid.check_widths(source)
        layout = _layout(grid, source)
        title = grid.title if grid.title and titles.count(grid.title) == 1 else f"table {position}"
        rows = list(_rows(grid, layout, source, title if len(grids) > 1 else "", parsed.warnings))
        columns = list(dict.fromkeys(name for row in rows for name in row.positions))
        table = read_runs(Sheet(source, columns, rows, grid.delimiter.replace("  ", "|")), options)
        parsed.runs.extend(table.runs)
        parsed.warnings.extend(table.warnings)
        if layout.unread:
            names = ", ".join(grid.header[index] for index in layout.unread)
            parsed.warnings.append(
                f"{source}: not read: {names}. If that tells cases apart, put it in a column `case`."
            )
        parsed.warnings.extend(f"{source}, line {number}: this is no row, and was not read" for number in grid.skipped)
    return parsed


def _is_header(cells: list[str], below: list[str]) -> bool:
    """Return True if the cells head a row of numbers, and some name shows which way round the table is."""
    if len(cells) < 2 or len(below) < 2 or not has_number(below) or max(map(len, cells)) > 80:
        return False
    names = [column_name(cell) for cell in cells]
    if "value" in names or ("metric" in names and len(cells) == 2):
        return False
    if {"profile", "metric"} <= set(names):
        return any(map(_REPEAT.fullmatch, cells)) or has_number(cells) or any(map(_AVERAGE.fullmatch, cells))
    if any(name in _KEYS or _PARAMETER.fullmatch(name) for name in names):
        return True
    is_named = any(direction(cell) or _REPEAT.fullmatch(cell) or _SIDE.fullmatch(cell) for cell in cells[1:])
    return not has_number(cells) and bool(is_named or direction(below[0]))


def _layout(grid: Grid, source: str) -> _Layout:
    where = f"{source}, line {grid.line_number}"
    sheet.check_columns([column_name(cell) for cell in grid.header], where, check_required=False)
    layout = _Layout()
    labels = []
    for index, heading in enumerate(grid.header):
        name, cells = column_name(heading), grid.column(index)
        if not cells:
            continue
        if name in _KEYS and _KEYS[name] not in layout.keys:
            layout.keys[_KEYS[name]] = index
        elif _PARAMETER.fullmatch(name):
            layout.parameters.append(index)
        elif index == 0 and _heads_labels(heading, grid.header):
            labels.append(index)
        elif _is_derived(heading, cells):
            continue
        elif _holds_numbers(cells):
            layout.values.append(index)
        else:
            labels.append(index)
    headings = [grid.header[index] for index in layout.values]
    numbered = len(headings) > 1 and headings == [str(number + 1) for number in range(len(headings))]
    if numbered or any(map(_REPEAT.fullmatch, headings)):
        layout.shape = "repeats"
        repeats = [index for index in layout.values if numbered or _REPEAT.fullmatch(grid.header[index])]
        layout.unread = [i for i in layout.values if i not in repeats and not _AVERAGE.fullmatch(grid.header[i])]
        layout.values = repeats
    elif not headings or {"profile", "metric"} <= layout.keys.keys() or all(map(_AVERAGE.fullmatch, headings)):
        raise InputError(f"{where}: there is no column 'value'; name it so, or name the columns run1, run2 and so on")
    elif "profile" in layout.keys or (
        "metric" not in layout.keys and any(direction(heading) and not _side(heading) for heading in headings)
    ):
        layout.shape = "metrics"
    if labels and not _REMARK.fullmatch(grid.header[labels[0]]):
        role = _role_of_labels(grid.column(labels[0]), layout)
        # Text after the values is a remark, unless nothing else names the rows.
        if role not in layout.keys and (labels[0] < layout.values[0] or not layout.keys):
            layout.keys[role] = labels.pop(0)
    layout.unread += labels
    return layout


def _heads_labels(heading: str, header: Sequence[str]) -> bool:
    """Return True if the first column names the rows, even though its cells may be numbers, as versions are."""
    keys = {_KEYS.get(column_name(cell)) for cell in header}
    if "metric" in keys and "profile" not in keys:
        return False
    return not (
        direction(heading) or _REPEAT.fullmatch(heading) or _SIDE.fullmatch(heading) or _DERIVED.search(heading)
    )


def _is_derived(heading: str, cells: Sequence[str]) -> bool:
    """Return True for a column that is computed from the others, such as Change."""
    if all(re.fullmatch(r"[-+−±][\d.,]+ ?%|[\d.,]+ ?[x×]", cell) for cell in cells):
        return True
    return bool(_DERIVED.search(heading.replace("_", " ")))


def _holds_numbers(cells: Sequence[str]) -> bool:
    """Return True if any cell is a number, so that a mistyped one among them is an error. A date is not a number."""
    return any(re.fullmatch(r"[-+−]?[\d.,'’\s]+(?:[eE][-+]?\d+)?(?:[^-\d:/].*)?", cell) for cell in cells)


def _role_of_labels(labels: Sequence[str], layout: _Layout) -> str:
    """Return what a column of names with an unknown heading holds."""
    if layout.shape != "metrics" and "metric" not in layout.keys and all(map(direction, labels)):
        return "metric"
    return "case" if layout.shape == "profiles" or "profile" in layout.keys else "profile"


def _side(heading: str) -> tuple[str, str] | None:
    """Split a heading such as `TPS before` or `off (ms)` into its profile and its metric or unit."""
    match = _SIDE.search(heading)
    rest = _SIDE.sub(" ", heading, count=1).replace("( )", "").strip(" _-,:")
    return (match[1], rest) if match and (direction(rest) or time_unit(rest.strip("()"))) else None


def _rows(grid: Grid, layout: _Layout, source: str, title: str, warnings: list[str]) -> Iterator[Row]:
    place = f"{source}, line"
    for number, cells in grid.rows:
        cells = cells + [""] * (len(grid.header) - len(cells))
        keys = {name: cells[index] for name, index in layout.keys.items()}
        label = keys.get("run") or keys.get("round") or cells[0]
        if _AVERAGE.fullmatch(label) or _DERIVED.fullmatch(re.sub(r"[ (]*%[) ]*", "", label)):
            warnings.append(f"{place} {number}: {label} is computed from other rows, and was not read")
            continue
        parameters = [f"{column_name(grid.header[index])}={cells[index]}" for index in layout.parameters]
        if "case" not in keys or keys["case"]:
            keys["case"] = " ".join(filter(None, [title, keys.get("case"), *parameters]))
        for index in layout.values:
            if cells[index].lower() in _NO_VALUE:
                warnings.append(f"{place} {number}: {grid.header[index]} has no number")
            elif cells[index]:
                yield Row.of(place, number, _cells(keys, layout, grid.header[index], cells[index], number))


def _cells(keys: dict[str, str], layout: _Layout, heading: str, cell_text: str, line_number: int) -> dict[str, str]:
    """Return one value as the cells of an ordinary row."""
    cells = dict(keys)
    label = keys.get("metric", "")
    if layout.shape == "metrics":
        label, cells["run"] = heading, str(line_number)
    elif layout.shape == "repeats":
        if not (repeat := _REPEAT.fullmatch(heading)):
            cells["run"] = heading
        else:
            cells["round" if repeat["noun"].lower() == "round" else "run"] = repeat["number"]
            own = repeat["label"] or ""
            if own and "profile" not in keys and not direction(own):
                cells["profile"], own = own, ""
            label = " ".join(filter(None, [label, own, repeat["unit"]]))
    else:
        cells["profile"], rest = _side(heading) or (heading, "")
        label = f"{label} {rest}".strip()
    if not label and (stated := re.search(r"\(([^()]+)\)$|\b(?i:tps|qps|latency)\b", keys.get("case", ""))):
        label = stated[0]
    match = _NUMBER_WITH_UNIT.fullmatch(cell_text)
    number, unit = (match["number"], match["unit"] or "") if match else (cell_text, "")
    if not unit and direction(cells.get("unit", "")) == "higher":
        unit = cells.pop("unit")
    if time_unit(unit) or time_unit(cells.get("unit", "")):
        label = label or "elapsed"
    elif unit == "%" or direction(unit) == "higher":
        label, unit = label if metric_name(unit) in metric_name(label) else f"{label} {unit}", ""
    if time_unit(label.strip("()")):
        label = f"elapsed ({label.strip('()')})"
    if hint := re.search(r"(?i)[ ,(]*\b(higher|lower) is better\)?", label):
        cells["better"], label = hint[1], label.replace(hint[0], ")" if label.count("(") > hint[0].count("(") else "")
    name = metric_name(label) or "value"
    if "metric" in keys and not keys["metric"]:
        name = ""
    return {**cells, "metric": name, "value": f"{number} {unit}".strip()}
