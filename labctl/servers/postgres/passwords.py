"""An existing server's password, from where libpq looks: PGPASSWORD, then the password file."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from labctl.hosts.host import Host
from labctl.servers.postgres.endpoint import Address, host_and_port

_ON_HOST = 'printf "%s\\n" "$PGPASSWORD"; cat "${PGPASSFILE:-$HOME/.pgpass}" 2>/dev/null; exit 0'
_FIELD = r"((?:\\.|[^:\\])*)"


async def find_passwords(host: Host, address: Address, user: str) -> Callable[[str], str | None]:
    """By database. The host's own come first, since the address is written as the host sees it."""
    variable, _, file = (await host.output(_ON_HOST, label="look for PGPASSWORD and ~/.pgpass")).partition("\n")
    try:
        own_file = Path(os.environ.get("PGPASSFILE") or Path.home() / ".pgpass").read_text(errors="replace")
    except OSError:
        own_file = ""
    own_variable = os.environ.get("PGPASSWORD")
    name, port = host_and_port(address)
    names = [name, "localhost"] if isinstance(address, str) else [name]
    # On the controller, `localhost` is another machine: there the entry is under the host's own name.
    local = isinstance(address, str) or is_loopback(name)
    own_names = [host.name.rpartition("@")[2]] if local and not host.is_local else names

    def password(database: str) -> str | None:
        return (
            variable
            or look_up(file, names, port, database, user)
            or own_variable
            or look_up(own_file, own_names, port, database, user)
        )

    return password


def is_loopback(name: str) -> bool:
    return name in ("localhost", "::1") or name.startswith("127.")


def look_up(file: str, names: list[str], port: int, database: str, user: str) -> str | None:
    for line in file.splitlines():
        if not line.startswith("#") and (match := re.match(":".join([_FIELD] * 5), line)):
            *keys, password = (re.sub(r"\\(.)", r"\1", field) for field in match.groups())
            wanted = (names, [str(port)], [database], [user])
            if all(key == "*" or key in choices for key, choices in zip(keys, wanted, strict=True)):
                return password
    return None


def password_file(password: str) -> str:
    """The text of a password file that gives this password for everything."""
    return "*:*:*:*:" + re.sub(r"([:\\])", r"\\\1", password) + "\n"
