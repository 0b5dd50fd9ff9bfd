"""Writing values into the cells of an exported table, and reading them back."""

import re
import shlex
from collections.abc import Mapping

from labctl.text import printable

# Leading apostrophes match too, so that removing one apostrophe always restores the original text.
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠]")


def escape_formula(text: str) -> str:
    """Escape control characters, and put an apostrophe before text that a spreadsheet would run as a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` added."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def join_pairs(pairs: Mapping[str, object]) -> str:
    """Return shell-quoted `name=value` pairs, such as `pti=off cmdline='mem=32G quiet'`."""
    return " ".join(f"{shlex.quote(name)}={shlex.quote(str(value))}" for name, value in pairs.items())


def split_pairs(text: str) -> dict[str, str]:
    """Read what `join_pairs` wrote. Raise ValueError for any other text."""
    words = shlex.split(text)
    if not all("=" in word for word in words):
        raise ValueError("each word must be name=value")
    return {name: value for name, _, value in (word.partition("=") for word in words)}
