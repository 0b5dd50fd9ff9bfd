"""What Markdown, and programs that draw tables, put in and between the rows."""

import re
from collections.abc import Sequence

_RULE = re.compile(r"[-:=+─┼ ]*")
_EMPHASIS = re.compile(r"(__|`|\*)(.+?)\1")


def is_rule(cells: Sequence[str]) -> bool:
    """Return True for a line such as `|---|---:|` or `+---+---+`."""
    return all(map(_RULE.fullmatch, cells)) and any(cells)


def plain(cell: str, delimiter: str) -> str:
    """Return a cell without the spaces around it and, between `|`, without the marks for bold, italics and code."""
    cell = cell.replace("**", "").strip() if delimiter == "|" else cell.strip()
    while delimiter == "|" and (match := _EMPHASIS.fullmatch(cell)):
        cell = match[2].strip()
    return cell
