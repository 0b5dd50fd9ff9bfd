"""Finding out how a login becomes root."""

import re
from typing import TYPE_CHECKING

from labctl.errors import HostError
from labctl.text import last_lines

if TYPE_CHECKING:
    from labctl.hosts.host import Host

# -k ignores a cached password, which the worker would not have.
_WITHOUT_PASSWORD = ["sudo", "-k", "-n"]
_WITH_PASSWORD = ["sudo", "-k", "-S", "-p", ""]
# As sudo and sudo-rs word them.
_WANTS_PASSWORD = "password is required|authentication is required"
_WRONG_PASSWORD = "(?i)incorrect password|try again|authentication failed"


async def is_root_without_asking(host: "Host") -> bool:
    """Whether commands can run as root with no question to the user."""
    if f"sudo {host.name}" in host.login.secrets or await host.output("id -u") == "0":
        return True
    return (await host.run([*_WITHOUT_PASSWORD, "sh", "-c", ":"], check=False)).status == 0


async def find_sudo(host: "Host") -> list[str]:
    """The words that make a command run as root: none for root itself."""
    if await host.output("id -u") == "0":
        return []
    probe = await host.run([*_WITHOUT_PASSWORD, "sh", "-c", ":"], check=False)
    if probe.status == 0:
        return _WITHOUT_PASSWORD
    remedy = "log in as root, or allow this user passwordless sudo"
    if probe.status == 127:
        raise HostError(f"{host.name}: this needs root, and there is no sudo; log in as root")
    if "must have a tty" in probe.stderr:
        raise HostError(f"{host.name}: sudo insists on a terminal; set `Defaults !requiretty` for this user")
    if not re.search(_WANTS_PASSWORD, probe.stderr):
        raise HostError(f"{host.name}: this needs root, and sudo refuses: {last_lines(probe.stderr, 1)}; {remedy}")

    secrets, prompter, key = host.login.secrets, host.login.prompter, f"sudo {host.name}"
    question = f"Password for sudo on {host.name}"
    for _ in range(3):
        password = secrets.pop(key, None) or (await prompter.secret(question) if prompter else None)
        if password is None:
            break
        # Tried on its own, since after a wrong password sudo takes whatever follows for further attempts.
        attempt = await host.run([*_WITH_PASSWORD, "sh", "-c", ":"], stdin=password + "\n", check=False)
        if attempt.status == 0:
            secrets[key] = password
            return _WITH_PASSWORD
        if not re.search(_WRONG_PASSWORD, attempt.stderr):
            raise HostError(f"{host.name}: sudo refuses: {last_lines(attempt.stderr, 1)}; {remedy}")
        question = f"Wrong password. Password for sudo on {host.name}"
    if prompter:
        raise HostError(f"{host.name}: sudo got no valid password; try again, or {remedy}")
    raise HostError(f"{host.name}: sudo wants a password and there is no terminal to ask on; {remedy}")
