"""What it takes to get into a host, and how the user is asked for it."""

import os
import re
from dataclasses import dataclass, field
from typing import Protocol

from labctl.errors import InputError

LOCAL = "local"


class Prompter(Protocol):
    """A terminal or a dialog. Where there is none, as in the worker, nothing is asked."""

    async def confirm(self, question: str) -> bool: ...

    async def secret(self, question: str) -> str | None:
        """None if the user declines."""


@dataclass
class Login:
    """Shared by all hosts of a command. Secrets live only in memory, and reach the worker through its stdin."""

    prompter: Prompter | None = None
    ssh_config: str | None = field(default_factory=lambda: os.environ.get("LABCTL_SSH_CONFIG") or None)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """By what each unlocks: `key PATH`, `password USER@HOST` or `sudo HOST`."""


@dataclass(frozen=True)
class Address:
    name: str
    user: str | None = None
    port: int | None = None


def parse_address(text: str) -> Address:
    """`[user@]name[:port]`, where an IPv6 address with a port stands in brackets."""
    user, _, rest = text.removeprefix("ssh://").rpartition("@")
    match = re.fullmatch(r"\[([\w:.%-]+)\](?::(\d+))?|(\w[\w.+-]*)(?::(\d+))?|([\w%.]*:[\w:.%]*:[\w:.%]*)", rest)
    # The user's name can reach a ProxyCommand's shell, as %r.
    if not match or not re.fullmatch(r"(\w[\w.@+-]*)?", user):
        raise InputError(f"{text!r} is not a host; write `local`, an alias from the SSH config, or [user@]name[:port]")
    port = match[2] or match[4]
    if port and not 0 < int(port[:6]) < 65536:
        raise InputError(f"{text!r}: the port must be from 1 to 65535")
    return Address(match[1] or match[3] or match[5], user or None, int(port) if port else None)
