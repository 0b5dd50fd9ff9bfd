"""Small pieces of wording that every layer shares."""

import difflib
import re
from collections.abc import Iterable, Sequence

# C0 and C1 controls other than tab and newline, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BARS = "▁▂▃▄▅▆▇█"


def printable(text: str) -> str:
    """Text from a host or a file, with whatever a terminal would obey spelt out instead."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about a misspelt word."""
    known = sorted(choices)
    close = difflib.get_close_matches(word, known, 1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def last_lines(output: str, count: int = 2) -> str:
    """The end of a program's output, on one line, for an error message."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return " / ".join(lines[-count:])[-400:] or "no output"


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def sparkline(values: Sequence[float], top: float | None = None) -> str:
    """One bar for each value, on a scale that starts at zero."""
    top = top or max(values, default=0) or 1
    return "".join(_BARS[max(0, min(7, int(value / top * 8)))] for value in values)
