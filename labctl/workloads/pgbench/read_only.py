"""Finding the statements of a pgbench script that can't run on a database that is read in place. No I/O.

This catches mistakes. It can't see into the functions that a script calls, so only a role that can't write is a
guarantee.
"""

import re
from collections.abc import Mapping

_STRING_OR_COMMENT = re.compile(
    r"""(?P<string>\b[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*')|(?P<name>"[^"]*")|--[^\n]*|/\*.*?\*/""", re.DOTALL
)
_SETTING = r"(?:default_)?transaction_read_only"
_TURNS_READ_ONLY_OFF = re.compile(
    rf"""\b(?:begin|transaction)\b[^;']{{0,200}}?\bread\s+write\b
      | \b(?:re)?set\s+(?:(?:session|local)\s+)?"?{_SETTING}\b"?(?!\s*(?:=|to)\s*'?(?:on|true|yes|1)\b)
      | \bset_config"?\s*\(\s*(?!\s|'(?!{_SETTING}')[\w.]+'\s*,)[^,]{{0,60}}
      | \bupdate\s+(?:pg_catalog\.)?pg_settings\b""",
    re.IGNORECASE | re.VERBOSE,
)
_WRITES = re.compile(
    r"(?:\A|;)\s*((?:insert|update|delete|merge|truncate|create|alter|drop|grant|revoke|refresh"
    r"|vacuum|analy[sz]e|cluster|reindex|checkpoint)\b)",
    re.IGNORECASE,
)
_ROLE_ADVICE = "To be sure that nothing is written, set server.user to a role that can't write"
_COPY_ADVICE = "or let labctl copy the database, with server.template"


def check_in_place(scripts: Mapping[str, str], writing_keys: Mapping[str, object]) -> None:
    """Raise ValueError if a script, given by its name and text, or one of these keys would write to the database."""
    for key, value in writing_keys.items():
        if value:
            raise ValueError(f"server.database is only read, but {key} would change it; remove it, {_COPY_ADVICE}")
    for name, text in scripts.items():
        if words := turns_read_only_off(text):
            raise ValueError(
                f"server.database is only read, but the script {name} can switch read-only off, with `{words}`; "
                f"remove that, {_COPY_ADVICE}. {_ROLE_ADVICE}"
            )
        if keyword := first_write(text):
            raise ValueError(
                f"server.database is used in read-only transactions, but the script {name} has {keyword}; "
                f"remove that, {_COPY_ADVICE}"
            )


def turns_read_only_off(script: str) -> str | None:
    """Return the words with which a script makes its transactions writable, or may do so. None if it has none."""
    match = _TURNS_READ_ONLY_OFF.search(_without_comments(script, keep_strings=True))
    return " ".join(match[0].split()) if match else None


def first_write(script: str) -> str | None:
    """Return the keyword of the first statement that writes or does maintenance, or None if there is none."""
    # A pgbench command, such as \set or \gset, ends the statement before it.
    statements = re.sub(r"\\(?:;|.*)", ";", _without_comments(script, keep_strings=False))
    match = _WRITES.search(statements)
    return match[1].upper() if match else None


def _without_comments(script: str, *, keep_strings: bool) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: match[0] if keep_strings and match.lastgroup else " ", script)
