"""Small functions for the text of messages and screens."""

import difflib
import re
from collections.abc import Iterable, Sequence

# C0 and C1 controls other than tab and newline, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BARS = "▁▂▃▄▅▆▇█"


def printable(text: str) -> str:
    """Escape the control characters in text from a host or a file, so that a terminal does not obey them."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which SQLite refuses. They come from JSON, and from arguments that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return advice for a misspelt word: the closest choice or, if none is close, all of them."""
    known = sorted(choices)
    close = difflib.get_close_matches(word, known, 1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def last_lines(output: str, count: int = 2) -> str:
    """Return the last lines of a program's output, joined into one, for an error message."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return " / ".join(lines[-count:])[-400:] or "no output"


def pluralise(number: int, noun: str) -> str:
    """Return a number with its noun: `1 round`, `1,200 rounds`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def sparkline(values: Sequence[float], top: float | None = None) -> str:
    """Draw one bar for each value, on a scale from zero to `top`, or else to the largest value."""
    top = top or max(values, default=0) or 1
    return "".join(_BARS[max(0, min(7, int(value / top * 8)))] for value in values)


def value_text(value: object) -> str:
    """Return a recipe's value as text, with a boolean spelt as in TOML."""
    return str(value).lower() if isinstance(value, bool) else str(value)
