"""Finding an existing server's password where libpq looks: in PGPASSWORD, then in the password file."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from labctl.hosts.host import Host
from labctl.servers.postgres.endpoint import Address, host_and_port
from labctl.servers.spec import is_loopback

_PRINT_PASSWORDS = 'printf "%s\\n" "$PGPASSWORD"; cat "${PGPASSFILE:-$HOME/.pgpass}" 2>/dev/null; exit 0'
_FIELD = r"((?:\\.|[^:\\])*)"  # a backslash escapes the next character
_PGPASS_LINE = re.compile(":".join([_FIELD] * 5))  # host:port:database:user:password


async def find_passwords(host: Host, address: Address, user: str) -> Callable[[str], str | None]:
    """Return a function that gives the password for a database.

    It looks on the host first and on the controller second, because the address is written as the host sees it.
    """
    output = await host.output(_PRINT_PASSWORDS, label="look for PGPASSWORD and ~/.pgpass")
    host_password, _, host_pgpass = output.partition("\n")
    controller_password = os.environ.get("PGPASSWORD")
    controller_pgpass = _read_controller_pgpass()

    name, port = host_and_port(address)
    is_socket = isinstance(address, str)
    names_on_host = [name, "localhost"] if is_socket else [name]
    names_on_controller = names_on_host
    if not host.is_local and (is_socket or is_loopback(name)):
        # To the controller, `localhost` is another machine. Its entry for this server has the host's name.
        names_on_controller = [host.name.rpartition("@")[2]]

    def password(database: str) -> str | None:
        return (
            host_password
            or pgpass_password(host_pgpass, names_on_host, port, database, user)
            or controller_password
            or pgpass_password(controller_pgpass, names_on_controller, port, database, user)
        )

    return password


def _read_controller_pgpass() -> str:
    try:
        return Path(os.environ.get("PGPASSFILE") or Path.home() / ".pgpass").read_text(errors="replace")
    except OSError:
        return ""


def pgpass_password(pgpass: str, names: list[str], port: int, database: str, user: str) -> str | None:
    """Return the password on the first line of a password file that matches. Any of `names` may match its host."""
    wanted = (names, [str(port)], [database], [user])
    for line in pgpass.splitlines():
        if not line.startswith("#") and (match := _PGPASS_LINE.match(line)):
            *keys, password = (re.sub(r"\\(.)", r"\1", field) for field in match.groups())
            if all(key == "*" or key in choices for key, choices in zip(keys, wanted, strict=True)):
                return password
    return None


def password_file(password: str) -> str:
    """Return the text of a password file that gives this password for every connection."""
    return "*:*:*:*:" + re.sub(r"([:\\])", r"\\\1", password) + "\n"
