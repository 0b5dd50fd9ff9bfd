"""Numbers as people write them. One file has one decimal sign, which its unmistakable values reveal."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from labctl.errors import InputError
from labctl.importers.records import Decimal

LARGEST = 1e30

_SPACES = "[ '’_\u00a0\u202f\u2009]"


def _grammar(point: str, group: str) -> re.Pattern[str]:
    groups = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})+|(?:{_SPACES}\d{{3}})+)|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{groups}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_GRAMMARS: dict[Decimal, re.Pattern[str]] = {"point": _grammar(r"\.", ","), "comma": _grammar(",", r"\.")}


@dataclass(frozen=True)
class NumberCell:
    where: str
    """Its file and line."""
    text: str


def parse_number(text: str, decimal: Decimal) -> float | None:
    """None if it is no number with that decimal sign."""
    text = text.replace("−", "-")
    if len(text) > 60 or not _GRAMMARS[decimal].fullmatch(text):
        return None
    point, group = ".," if decimal == "point" else ",."
    return float(re.sub(_SPACES, "", text).replace(group, "").replace(point, "."))


def read_number(written: NumberCell, decimal: Decimal) -> float:
    value = parse_number(written.text, decimal)
    if value is None:
        other = any(parse_number(written.text, it) is not None for it in _GRAMMARS)
        cause = f"is not a number with a decimal {decimal}; check --decimal" if other else "is not a number"
        raise InputError(f"{written.where}: {written.text[:60]!r} {cause}")
    if value and not 1 / LARGEST <= abs(value) <= LARGEST:
        raise InputError(f"{written.where}: {written.text} is outside the limits of {1 / LARGEST:g} to {LARGEST:g}")
    return value


def decimal_sign(values: Iterable[NumberCell], *, point_is_usual: bool) -> Decimal:
    """`point_is_usual` where the file's format makes a lone `1.234` safe to read as a fraction."""
    proofs: dict[Decimal, NumberCell] = {}
    doubtful: dict[bool, NumberCell] = {}
    for written in values:
        as_point, as_comma = parse_number(written.text, "point"), parse_number(written.text, "comma")
        if (as_point is None) != (as_comma is None):
            proofs.setdefault("point" if as_comma is None else "comma", written)
        elif as_point != as_comma:
            doubtful.setdefault("," in written.text, written)
    if len(proofs) > 1:
        point, comma = proofs["point"], proofs["comma"]
        raise InputError(
            f"{comma.where}: {comma.text} has a decimal comma, but {point.text} ({point.where}) has a decimal point; "
            "write all values in one way"
        )
    doubt = doubtful.get(True) or (None if point_is_usual else doubtful.get(False))
    if doubt and not proofs:
        readings = [f"{parse_number(doubt.text, it):g} (--decimal {it})" for it in _GRAMMARS]
        raise InputError(
            f"{doubt.where}: {doubt.text} is ambiguous: it may be {' or '.join(readings)}; add one of these"
        )
    return next(iter(proofs), "point")
