"""Reading text and TOML files as people and their editors save them."""

import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.errors import InputError
from labctl.masking import mask_assignments
from labctl.units import format_size

STDIN = "the standard input"
TOML_LIMIT = 1024**2
NESTING_LIMIT = 12
_MOST_DIGITS = 100

_KEY_PART = r"""(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"?+|'[^'\n]*+'?+)"""
_TOML_TOKEN = re.compile(
    "|".join(
        [
            r'"{3}(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}',
            r"'{3}(?:[^']|'(?!''))*+'{0,5}",
            r"#.*",
            rf"(?P<deep_key>{_KEY_PART}(?:[ \t]*+\.[ \t]*+{_KEY_PART}){{{NESTING_LIMIT}}})",
            _KEY_PART,
        ]
    )
)
"""Matches strings and comments as a whole, so that the dots in them are not taken for those of a key."""

WINDOWS_1252 = "cp1252"
"""What Excel on Windows saves a plain CSV file in."""
_UTF_8 = "utf_8"
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class InvalidToml(InputError):
    """The text breaks TOML's rules, as opposed to one of labctl's limits."""


class LiteralFloat(float):
    """A float whose `str` is the text that it was read from, since version 6.10 is not 6.1."""

    def __init__(self, text: str) -> None:
        self._text = str(text)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class TextFile:
    """The content of a text file."""

    text: str
    """Without a byte-order mark, and with `\\n` for each line end."""
    encoding: str
    """The name of the Python codec that it was read with."""


def read_text(path: Path, limit: int) -> str:
    """Return the text of a UTF-8 or UTF-16 file of at most `limit` bytes. Raise InputError for any other file."""
    return read_text_file(path, limit).text


def read_text_file(path: Path, limit: int, *, allow_windows_1252: bool = False) -> TextFile:
    """Read a UTF-8 or UTF-16 file of at most `limit` bytes. Raise InputError for any other file."""
    return _decode(_read_bytes(path, limit), str(path), limit, allow_windows_1252)


def read_stdin(limit: int) -> str:
    """Return the standard input, as `read_text` returns a file."""
    return _decode(sys.stdin.buffer.read(limit + 1) if sys.stdin else b"", STDIN, limit, False).text


def _decode(data: bytes, source: str, limit: int, allow_windows_1252: bool) -> TextFile:
    from charset_normalizer import from_bytes  # slow to import, and most commands read no file

    if len(data) > limit:
        raise InputError(f"{source}: larger than the limit of {format_size(limit)}")
    encodings = [_UTF_8]
    # Almost any bytes decode as UTF-16, to nonsense. Real UTF-16 has a zero byte in each ASCII character.
    if b"\0" in data:
        encodings += _WIDE_ENCODINGS
    elif allow_windows_1252:
        encodings.append(WINDOWS_1252)
    matches = from_bytes(data, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False)
    # The library's own first choice for valid UTF-8 with many symbols, such as €, is Windows-1252.
    match = min(matches, key=lambda match: match.encoding != _UTF_8, default=None)
    if match is None and b"\0" not in data:
        raise InputError(f"{source}, line {_first_invalid_line(data)}: not valid UTF-8; save the file as UTF-8")
    if match is None or "\0" in str(match):
        raise InputError(f"{source}: a binary file; save it as plain text in UTF-8")
    return TextFile(str(match).replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff"), match.encoding)


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from error


def _first_invalid_line(data: bytes) -> int:
    """Return the number of the first line that is not valid UTF-8."""
    lines = enumerate(data.splitlines(), 1)
    return next((number for number, line in lines if line.decode(errors="ignore").encode() != line), 1)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file. Raise InputError if it is not valid."""
    return parse_toml(read_text(path, TOML_LIMIT), str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    """Parse TOML, with a LiteralFloat for each float. `source` names the text in error messages."""
    too_deep = InputError(f"{source}: nested more than {NESTING_LIMIT} deep")
    # tomllib's time and memory grow with the square of a key's depth.
    if any(token["deep_key"] for token in _TOML_TOKEN.finditer(text)):
        raise too_deep
    try:
        document = tomllib.loads(text, parse_float=LiteralFloat)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        message = f"{source}: not valid TOML: {error}"
        if position := re.search(r"at line (\d+)", str(error)):
            line = text.split("\n")[int(position[1]) - 1]
            line = mask_assignments(line[:1000])
            message += f": {line[:80]!r}"  # repr shows invisible characters, such as a no-break space
        raise InvalidToml(message) from error
    nodes: list[Any] = [document]
    for _ in range(NESTING_LIMIT):
        nodes = [child for node in nodes for child in _children(node)]
        if any(isinstance(node, int) and abs(node) >= 10**_MOST_DIGITS for node in nodes):
            raise InputError(f"{source}: a number has more than {_MOST_DIGITS} digits")
    if nodes:
        raise too_deep
    return document


def _children(node: object) -> list[Any]:
    if isinstance(node, dict):
        return list(node.values())
    return node if isinstance(node, list) else []


def fold_keys(table: dict[str, Any], where: str) -> dict[str, Any]:
    """Return a table with `fold_key` applied to its top-level keys. Raise InputError if two become the same."""
    folded: dict[str, Any] = {}
    for key, value in table.items():
        name = fold_key(key)
        if name in folded:
            raise InputError(f"{where}: {name!r} is given twice, in different spellings; keep one")
        folded[name] = value
    return folded


def fold_key(key: str) -> str:
    """Return a key in its standard spelling: lower case, with `_` for `-`."""
    return key.strip().lower().replace("-", "_")
