"""The columns `metric`, `value`, `unit` and `better` of a table."""

import re
from collections.abc import Iterator

from labctl.importers.formats.table.columns import keyword
from labctl.importers.formats.table.sheet import Row, Sheet
from labctl.importers.metrics import convert_time, direction, split_unit, time_unit
from labctl.importers.numbers import NumberCell, decimal_sign, read_number
from labctl.importers.records import DecimalSign
from labctl.model.results import Better, Metric

_NUMBER_WITH_UNIT = re.compile(r"(?P<number>.*\d\.?)\s*(?P<unit>[^\W\d_]+|%)")
_THREE_DECIMALS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_DIRECTIONS: dict[str, Better] = {"higher": "higher", "lower": "lower"}


def find_decimal_sign(sheet: Sheet) -> tuple[DecimalSign, list[str]]:
    """Return the decimal sign of a table's values, and a warning if it had to be guessed.

    Commas between cells go with decimal points, and semicolons usually with decimal commas. Tabs and `|` go with
    either, so there `1.234` is read as a fraction only if all values have that shape: no ratio then depends on it.
    """

    def cells() -> Iterator[NumberCell]:
        return (NumberCell(row.where, _split_value(row)[0]) for row in sheet.rows)

    guessed = sheet.delimiter in "\t|" and all(_THREE_DECIMALS.fullmatch(cell.text) for cell in cells() if cell.text)
    decimal = decimal_sign(cells(), point_is_usual=sheet.delimiter == "," or guessed)
    if guessed and (first := next(cells(), None)):
        warning = f"{first.where}: {first.text} was read as a fraction; `--decimal comma` reads it as thousands."
        return decimal, [warning]
    return decimal, []


def read_metric(row: Row, decimal: DecimalSign, default_better: Better | None) -> tuple[str, Metric]:
    """Return the name and the value of a row's metric."""
    for column in ("metric", "value"):
        if not row.get(column):
            raise row.error(f"the {column} is empty; fill it in, remove the row, or give it the status `failed`")
    number, _ = _split_value(row)
    name, value = _apply_unit(row, read_number(NumberCell(row.where, number), decimal))
    better = keyword(row, "better", _DIRECTIONS) or direction(name) or default_better
    if not better:
        raise row.error(
            f"the name {name[:60]!r} doesn't tell whether higher or lower is better; add a column `better`, or --better"
        )
    return name, Metric(value, better)


def _apply_unit(row: Row, value: float) -> tuple[str, float]:
    """Return a metric's name and value, so that the name holds the unit that the row gives in `value` or `unit`."""
    name = row.get("metric")
    number, unit = _split_value(row)
    given_time_unit = time_unit(unit)
    if given_time_unit and direction(name) != "higher":
        _, name_unit = split_unit(name)
        if name_unit:
            return name, convert_time(value, given_time_unit, name_unit)
        return f"{name}_us", convert_time(value, given_time_unit, "us")
    if number != row.get("value"):
        # A suffix such as `k` may be a multiplier. It is safe only if the name has the same unit.
        name_parts = re.findall(r"[^\W_]+|%", name.lower().replace("percent", "%"))
        if unit.lower() not in name_parts:
            raise row.error(
                f"{row.get('value')!r} has the unit {unit!r}; give a plain number, or a time such as 944 us"
            )
    elif not given_time_unit and unit.lower() not in name.lower():
        # Other units can't be converted, so each makes a metric of its own.
        return f"{name} ({unit})", value
    return name, value


def _split_value(row: Row) -> tuple[str, str]:
    """Return the number in the cell `value`, and its unit: the one that follows it, or else the cell `unit`."""
    text = row.get("value")[:100]
    if match := _NUMBER_WITH_UNIT.fullmatch(text):
        return match["number"], match["unit"]
    return text, row.get("unit")
