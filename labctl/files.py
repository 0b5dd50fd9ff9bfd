"""Reading files as people and their editors save them."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from labctl.errors import InputError
from labctl.units import format_size

TOML_LIMIT = 1024**2
NESTING_LIMIT = 12

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


class LiteralFloat(float):
    """A number whose text is as it was written, since version 6.10 is not 6.1."""

    def __init__(self, text: str) -> None:
        self._text = str(text)

    def __str__(self) -> str:
        return self._text


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes, in any common encoding, with `\\n` for each line end."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from error
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {format_size(limit)}")
    try:
        text = _decode(data)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path}: a binary file; save it as plain text in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    head = data[:200]
    if head.count(0) > len(head) / 3:
        return data.decode("utf-16-le" if head[0] else "utf-16-be")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, TOML_LIMIT), str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    too_deep = InputError(f"{source}: nested more than {NESTING_LIMIT} deep")
    try:
        document = tomllib.loads(text, parse_float=LiteralFloat)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        # repr shows what can't be seen, such as a no-break space.
        at = re.search(r"at line (\d+)", str(error))
        line = ": " + repr(text.split("\n")[int(at[1]) - 1][:80]) if at else ""
        raise InputError(f"{source}: not valid TOML: {error}{line}") from error
    level: list[Any] = [document]
    for _ in range(NESTING_LIMIT):
        level = [child for node in level for child in _children(node)]
    if level:
        raise too_deep
    return document


def _children(node: object) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def fold_keys(table: dict[str, Any], where: str) -> dict[str, Any]:
    """A table with its own keys in lower case, and `_` for `-`. Two keys that come to the same are an error."""
    folded: dict[str, Any] = {}
    for key, value in table.items():
        name = fold_key(key)
        if name in folded:
            raise InputError(f"{where}: {name!r} is given twice, in different spellings; keep one")
        folded[name] = value
    return folded


def fold_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")
