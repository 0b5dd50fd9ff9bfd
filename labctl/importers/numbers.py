"""Reading numbers with a decimal point or comma, and with thousands separators.

A file has one decimal sign. Values that can be read in only one way show which it is.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from labctl.errors import InputError
from labctl.importers.records import DecimalSign

MAX_MAGNITUDE = 1e30
_MAX_LENGTH = 60

# Thousands separators that go with either decimal sign: spaces of several widths, apostrophes and the underscore.
_OTHER_SEPARATORS = "[ '’_\u00a0\u202f\u2009]"


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:(?:{thousands}\d{{3}})+|(?:{_OTHER_SEPARATORS}\d{{3}})+)"
    indian_style = rf"[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"  # 12,34,567
    digits = rf"(?:{in_threes}|{indian_style}|\d+)(?:{decimal}\d*)?|{decimal}\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_PATTERNS: dict[DecimalSign, re.Pattern[str]] = {
    "point": _number_pattern(r"\.", ","),
    "comma": _number_pattern(",", r"\."),
}
_PLAIN = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})?")
"""The usual kind of number, which needs no cleaning."""


@dataclass(slots=True)
class NumberCell:
    """The text of a number, and where it stands."""

    where: str
    """The file and line, for messages."""
    text: str


def parse_number(text: str, decimal: DecimalSign) -> float | None:
    """Return the value of the text, or None if it is not a number with that decimal sign."""
    if decimal == "point" and _PLAIN.fullmatch(text):
        return float(text)
    text = text.replace("−", "-")
    if len(text) > _MAX_LENGTH or not _PATTERNS[decimal].fullmatch(text):
        return None
    text = re.sub(_OTHER_SEPARATORS, "", text)
    if decimal == "point":
        return float(text.replace(",", ""))
    return float(text.replace(".", "").replace(",", "."))


def read_number(cell: NumberCell, decimal: DecimalSign) -> float:
    """Return the value of a cell. Raise InputError if it is not a number, or is too large or small."""
    value = parse_number(cell.text, decimal)
    if value is None:
        message = f"{cell.where}: {cell.text[:_MAX_LENGTH]!r} is not a number"
        if any(parse_number(cell.text, sign) is not None for sign in _PATTERNS):
            message += f" with a decimal {decimal}; check --decimal"
        raise InputError(message)
    if value and not 1 / MAX_MAGNITUDE <= abs(value) <= MAX_MAGNITUDE:
        raise InputError(
            f"{cell.where}: {cell.text} is outside the limits of {1 / MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}"
        )
    return value


def decimal_sign(cells: Iterable[NumberCell], *, point_is_usual: bool) -> DecimalSign:
    """Return the decimal sign of a file's numbers. Raise InputError if they use both, or don't show which.

    With `point_is_usual`, a value such as `1.234` is read as a fraction unless another value shows a decimal comma.
    """
    examples: dict[DecimalSign, NumberCell] = {}
    ambiguous_comma = ambiguous_point = None
    for cell in cells:
        with_point, with_comma = parse_number(cell.text, "point"), parse_number(cell.text, "comma")
        if with_point == with_comma:
            continue
        if with_comma is None:
            examples.setdefault("point", cell)
        elif with_point is None:
            examples.setdefault("comma", cell)
        elif "," in cell.text:
            ambiguous_comma = ambiguous_comma or cell
        elif not point_is_usual:
            ambiguous_point = ambiguous_point or cell
    if len(examples) > 1:
        point, comma = examples["point"], examples["comma"]
        raise InputError(
            f"{comma.where}: {comma.text} has a decimal comma, but {point.text} ({point.where}) has a decimal point; "
            "write all values in one way"
        )
    if examples:
        return next(iter(examples))
    if ambiguous := ambiguous_comma or ambiguous_point:
        choices = " or ".join(f"{parse_number(ambiguous.text, sign):g} (--decimal {sign})" for sign in _PATTERNS)
        raise InputError(f"{ambiguous.where}: {ambiguous.text} is ambiguous: it may be {choices}; add one of these")
    return "point"
