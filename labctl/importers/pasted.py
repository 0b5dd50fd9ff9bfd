"""Cleaning up a program's output that was copied from a terminal or a web page."""

import re


def plain_text(text: str) -> str:
    """Remove colour codes, and replace no-break spaces by ordinary ones."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\u00a0", " ")
