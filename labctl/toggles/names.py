"""The spelling of toggle names. A name with dots, such as `sysctl.vm.swappiness`, belongs to a family: `sysctl`."""

from collections.abc import Iterator, Mapping
from typing import Any

from labctl.files import fold_key


def fold_name(name: str) -> str:
    """Return a toggle's name without TOML's quotes, and with `fold_key` applied to the part before its first dot."""
    family, dot, member = name.replace('"', "").replace("'", "").strip().partition(".")
    return fold_key(family) + dot + member


def member_of(family: str, name: str) -> str | None:
    """Return what follows `family.` in a toggle's name, in the user's spelling. Return None for any other name."""
    depth = family.count(".") + 1
    parts = fold_name(name).split(".", depth)
    if len(parts) > depth and fold_key(".".join(parts[:depth])) == family:
        return parts[depth] or None
    return None


def dotted_items(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of a table and of the tables in it, with its keys joined by dots."""
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from dotted_items(value, f"{prefix}{key}.")
        else:
            yield fold_name(prefix + key), value
