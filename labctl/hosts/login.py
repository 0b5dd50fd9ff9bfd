"""Host addresses, the secrets that a login needs, and how the user is asked for them."""

import os
import re
from dataclasses import dataclass, field
from typing import Protocol

from labctl.errors import InputError

LOCAL = "local"
"""The host name for the machine that labctl runs on."""

_NAME_AND_PORT = re.compile(
    r"""
      \[ (?P<bracketed>[\w:.%-]+) \] (?: : (?P<bracketed_port>\d+) )?
    | (?P<name>\w[\w.+-]*) (?: : (?P<port>\d+) )?
    | (?P<ipv6>[\w%.]* : [\w:.%]* : [\w:.%]*)
    """,
    re.VERBOSE,
)
# Strict, because a ProxyCommand passes the user name to a shell as %r.
_USER = re.compile(r"(\w[\w.@+-]*)?")


class Prompter(Protocol):
    """Asks the user a question, on a terminal or in a dialog. The worker has none, and asks nothing."""

    async def confirm(self, question: str) -> bool:
        """Return True if the user answers yes."""

    async def secret(self, question: str) -> str | None:
        """Return a password that the user types, or None if the user declines."""


@dataclass
class Login:
    """How to log in to the hosts of one command. Secrets stay in memory, and reach the worker through its stdin."""

    prompter: Prompter | None = None
    ssh_config: str | None = field(default_factory=lambda: os.environ.get("LABCTL_SSH_CONFIG") or None)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Keyed by what each unlocks: `key PATH`, `password USER@HOST:PORT` or `sudo HOST`."""


@dataclass(frozen=True)
class Address:
    """A host as the user names it. The SSH config supplies what is None."""

    name: str
    user: str | None = None
    port: int | None = None


def parse_address(text: str) -> Address:
    """Parse `[user@]name[:port]`. An IPv6 address with a port is written in brackets."""
    user, _, name_and_port = text.removeprefix("ssh://").rpartition("@")
    match = _NAME_AND_PORT.fullmatch(name_and_port)
    if not match or not _USER.fullmatch(user):
        raise InputError(f"{text!r} is not a host; write `local`, an alias from the SSH config, or [user@]name[:port]")
    port = match["bracketed_port"] or match["port"]
    if port and not 0 < int(port[:6]) < 65536:  # six digits are enough to tell, and int() refuses thousands
        raise InputError(f"{text!r}: the port must be from 1 to 65535")
    return Address(match["bracketed"] or match["name"] or match["ipv6"], user or None, int(port) if port else None)
