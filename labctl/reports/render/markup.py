"""HTML and SVG elements. Text is escaped unless it came from `tag`, so no name or message can become markup."""

from collections.abc import Iterable
from html import escape

from labctl.text import printable


class Markup(str):
    """Safe to put in a page as it is."""


def tag(name: str, *children: str | Iterable[str], **attributes: str | float | None) -> Markup:
    """In an attribute's name, `_` stands for `-`, and one at the end is dropped."""
    pairs = [
        f' {key.rstrip("_").replace("_", "-")}="{escape(printable(str(value)))}"'
        for key, value in attributes.items()
        if value is not None
    ]
    flat = [it for child in children for it in ([child] if isinstance(child, str) else child)]
    inner = "".join(it if isinstance(it, Markup) else escape(printable(it), quote=False) for it in flat)
    return Markup(f"<{name}{''.join(pairs)}>{inner}</{name}>")
