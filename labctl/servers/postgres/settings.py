"""Working out and checking the settings of a managed PostgreSQL server. This module does no I/O."""

import re
from collections.abc import Mapping

from labctl.model.facts import Facts
from labctl.servers.spec import ServerSpec
from labctl.units import format_size, parse_size

MB = 1024**2
BLOCK_BYTES = 8192

FIXED_SETTINGS = {
    "logging_collector": "off",
    "log_destination": "stderr",
    "log_min_messages": "log",  # otherwise each failed transaction would send a log line over SSH
    "lc_messages": "C",
    "restart_after_crash": "off",
}
"""A recipe can't change these, because labctl reads the server's log and must notice a crash."""

LISTEN_SETTINGS = (
    "listen_addresses",
    "port",
    "unix_socket_directories",
    "unix_socket_permissions",
    "unix_socket_group",
)
_FILE_SETTINGS = ("data_directory", "config_file", "hba_file", "ident_file", "external_pid_file")
_UNIT_BYTES = {"shared_buffers": BLOCK_BYTES, "max_wal_size": MB}
"""What a number without a unit means for each setting."""


def host_memory_bytes(facts: Facts) -> int:
    """Return the host's memory in bytes. Assume 4 GB for a copied tree that lacks it: that only affects estimates."""
    return facts.memory_bytes or 4096 * MB


def default_buffers(facts: Facts) -> int:
    """Return the default shared_buffers in bytes: at most a quarter of the memory, and at most 8 GB.

    It is a power of two, so that hosts with nearly the same memory get the same value.
    """
    quarter = host_memory_bytes(facts) // 4
    power_of_two = 1 << (quarter.bit_length() - 1)
    return min(power_of_two, 8192 * MB)


def recipe_settings(server: ServerSpec) -> dict[str, str]:
    """Return the recipe's `server.settings`, as PostgreSQL spells them."""
    settings = {}
    for name, value in server.settings.items():
        if isinstance(value, bool):
            value = "on" if value else "off"
        settings[name.lower().replace("-", "_")] = str(value)
    return settings


def size_setting(server: ServerSpec, name: str, default: int) -> int:
    """Return the recipe's value for a size setting in bytes, or `default`. Raise ValueError if it is not a size."""
    text = recipe_settings(server).get(name)
    if text is None:
        return default
    try:
        return int(text) * _UNIT_BYTES[name] if text.isdecimal() else parse_size(text)
    except ValueError as error:
        raise ValueError(f"server.settings.{name}: {error}") from error


def refusals(server: ServerSpec, facts: Facts) -> list[str]:
    """List the reasons why the recipe's settings can't be used on this host. Raise ValueError for a bad size."""
    reasons = []
    for name in recipe_settings(server):
        if not re.fullmatch(r"[a-z_][\w.]*", name, re.ASCII):
            reasons.append(f"server.settings: {name!r} is not the name of a PostgreSQL setting")
        elif name in (*FIXED_SETTINGS, *LISTEN_SETTINGS, *_FILE_SETTINGS):
            reasons.append(
                f"server.settings.{name} is set by labctl, which keeps the server private and reads its log; remove it"
            )
    buffers = size_setting(server, "shared_buffers", 0)
    if facts.memory_bytes and buffers >= facts.memory_bytes:
        reasons.append(
            f"server.settings.shared_buffers is {format_size(buffers)}, but the host has only "
            f"{format_size(facts.memory_bytes)} of memory; lower it"
        )
    return reasons


def managed_settings(server: ServerSpec, version: tuple[int, ...], defaults: Mapping[str, str]) -> dict[str, str]:
    """Return a managed server's settings: the workload's defaults, then the recipe's, then labctl's fixed ones."""
    # Only some builds have a JIT compiler, so turn it off to make them comparable.
    jit = {"jit": "off"} if version >= (11,) else {}
    return jit | dict(defaults) | recipe_settings(server) | FIXED_SETTINGS
