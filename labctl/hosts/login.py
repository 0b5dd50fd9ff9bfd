"""Host addresses, the secrets that a login needs, and how the user is asked for them."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Protocol, Self

from labctl.errors import InputError

LOCAL = "local"
"""The host name for the machine that labctl runs on."""

# No name can be taken for an option or for shell syntax, because `ssh` puts it into the commands of its config.
_NAME_AND_PORT = re.compile(
    r"""
      \[ (?P<bracketed>[\w:][\w:.%-]*) \] (?: : (?P<bracketed_port>\d+) )?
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
    ssh_options: dict[str, dict[str, list[str]]] = field(default_factory=dict, repr=False)
    """What `ssh -G` printed for each server. Every reconnection uses it, so an edited config redirects none."""
    host_keys: dict[str, str] = field(default_factory=dict, repr=False)
    """The host keys that were accepted during this command. A `known_hosts` of /dev/null does not keep them."""

    def forget_options(self, name: str) -> None:
        """Make the next connection to a host read the SSH config again."""
        for key in [key for key in self.ssh_options if key.startswith(f"{name} ")]:
            del self.ssh_options[key]

    def for_worker(self) -> str:
        """Return all but the prompter as JSON, for the worker's stdin."""
        names = ("ssh_config", "secrets", "ssh_options", "host_keys")
        return json.dumps({name: getattr(self, name) for name in names})

    @classmethod
    def from_controller(cls, text: str) -> Self:
        """Return the login that `for_worker` describes."""
        return cls(None, **json.loads(text))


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
