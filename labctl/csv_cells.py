"""How values stand in the cells of an exported table, and how they are read back."""

import re
import shlex
from collections.abc import Mapping

from labctl.text import printable

# Apostrophes in front are matched too, so that taking one off again always gives back the text.
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠]")


def escape_formula(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would take for a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def join_pairs(pairs: Mapping[str, object]) -> str:
    """`pti=off cmdline='mem=32G quiet'`."""
    return " ".join(f"{shlex.quote(name)}={shlex.quote(str(value))}" for name, value in pairs.items())


def split_pairs(text: str) -> dict[str, str]:
    """Raises ValueError."""
    words = shlex.split(text)
    if not all("=" in word for word in words):
        raise ValueError("each word must be name=value")
    return {name: value for name, _, value in (word.partition("=") for word in words)}
