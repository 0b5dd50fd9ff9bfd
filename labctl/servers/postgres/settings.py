"""The settings of labctl's own PostgreSQL. Pure."""

import re
from collections.abc import Mapping

from labctl.hosts.facts.read import Facts
from labctl.servers.spec import ServerSpec
from labctl.units import format_size, parse_size

MB = 1024**2
BLOCK_BYTES = 8192

FIXED = {
    "logging_collector": "off",
    "log_destination": "stderr",
    "log_min_messages": "log",  # else each failed transaction would cross the link as a line
    "lc_messages": "C",
    "restart_after_crash": "off",
}
"""labctl reads the server's log, and must notice a crash."""

PLACEMENT = ("listen_addresses", "port", "unix_socket_directories", "unix_socket_permissions", "unix_socket_group")
_FILES = ("data_directory", "config_file", "hba_file", "ident_file", "external_pid_file")
_UNIT_BYTES = {"shared_buffers": BLOCK_BYTES, "max_wal_size": MB}


def memory_of(facts: Facts) -> int:
    """Only a copied tree can lack the figure, and then it serves for an estimate."""
    return facts.memory_bytes or 4096 * MB


def default_buffers(facts: Facts) -> int:
    """At most a quarter of the memory and 8 GB. A power of two, so that like hosts get the same."""
    return min(8192 * MB, 1 << (memory_of(facts) // 4).bit_length() - 1)


def chosen(server: ServerSpec) -> dict[str, str]:
    """The recipe's settings, as PostgreSQL spells them."""
    return {
        name.lower().replace("-", "_"): ("on" if value else "off") if isinstance(value, bool) else str(value)
        for name, value in server.settings.items()
    }


def size_setting(server: ServerSpec, name: str, default: int) -> int:
    """In bytes. Raises ValueError."""
    text = chosen(server).get(name)
    if text is None:
        return default
    try:
        return int(text) * _UNIT_BYTES[name] if text.isdecimal() else parse_size(text)
    except ValueError as error:
        raise ValueError(f"server.settings.{name}: {error}") from error


def refusals(server: ServerSpec, facts: Facts) -> list[str]:
    """Raises ValueError for a size that can't be read."""
    found = []
    for name in chosen(server):
        if not re.fullmatch(r"[a-z_][\w.]*", name, re.ASCII):
            found.append(f"server.settings: {name!r} is not the name of a PostgreSQL setting")
        elif name in (*FIXED, *PLACEMENT, *_FILES):
            found.append(f"server.settings.{name} is set by labctl, to keep its server private and watched; drop it")
    buffers = size_setting(server, "shared_buffers", 0)
    if facts.memory_bytes and buffers >= facts.memory_bytes:
        found.append(
            f"server.settings.shared_buffers is {format_size(buffers)}, but the host has only "
            f"{format_size(facts.memory_bytes)} of memory; lower it"
        )
    return found


def own_settings(server: ServerSpec, version: tuple[int, ...], defaults: Mapping[str, str]) -> dict[str, str]:
    # Some builds have a JIT compiler and some don't.
    return ({"jit": "off"} if version >= (11,) else {}) | dict(defaults) | chosen(server) | FIXED
