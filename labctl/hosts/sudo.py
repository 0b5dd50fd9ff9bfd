"""Finding out how a login becomes root: directly, or through sudo with or without a password."""

import re
from typing import Protocol

from labctl.errors import HostError
from labctl.hosts.login import Login
from labctl.hosts.shell import Command, CommandResult
from labctl.text import last_lines

# -k ignores a cached password, which the worker would not have.
_WITHOUT_PASSWORD = ["sudo", "-k", "-n"]
WITH_PASSWORD = ["sudo", "-k", "-S", "-p", ""]
"""The prefix for which the password must be the first line of input."""

_DO_NOTHING = ["sh", "-c", ":"]
_PASSWORD_TRIES = 3
_REMEDY = "log in as root, or allow this user passwordless sudo"
# These match the messages of both sudo and sudo-rs.
_WANTS_PASSWORD = re.compile("password is required|authentication is required")
_WRONG_PASSWORD = re.compile("incorrect password|try again|authentication failed", re.IGNORECASE)


class RunCommand(Protocol):
    """Runs a command on the host as the login user, as `Host.run` does."""

    async def __call__(self, command: Command, *, stdin: str = ..., check: bool = ...) -> CommandResult: ...


def password_key(host_name: str) -> str:
    """Return the key of a host's sudo password in `Login.secrets`."""
    return f"sudo {host_name}"


async def has_root(run: RunCommand, host_name: str, login: Login) -> bool:
    """Return True if commands can run as root without a question to the user."""
    if password_key(host_name) in login.secrets or await _is_root(run):
        return True
    return (await run([*_WITHOUT_PASSWORD, *_DO_NOTHING], check=False)).status == 0


async def find_sudo_prefix(run: RunCommand, host_name: str, login: Login) -> list[str]:
    """Return the arguments that make a command run as root: none if the login is root.

    Ask for sudo's password if it needs one, and keep that in `login.secrets`. Raise HostError if there is no way.
    """
    if await _is_root(run):
        return []
    probe = await run([*_WITHOUT_PASSWORD, *_DO_NOTHING], check=False)
    if probe.status == 0:
        return _WITHOUT_PASSWORD
    if probe.status == 127:
        raise HostError(f"{host_name}: this needs root, and there is no sudo; log in as root")
    if "must have a tty" in probe.stderr:
        raise HostError(f"{host_name}: sudo requires a terminal; set `Defaults !requiretty` for this user")
    if not _WANTS_PASSWORD.search(probe.stderr):
        raise HostError(f"{host_name}: this needs root, and sudo refuses: {last_lines(probe.stderr, 1)}; {_REMEDY}")
    await _obtain_password(run, host_name, login)
    return WITH_PASSWORD


async def _is_root(run: RunCommand) -> bool:
    return (await run("id -u")).stdout.strip() == "0"


async def _obtain_password(run: RunCommand, host_name: str, login: Login) -> None:
    """Leave a password that sudo accepts in `login.secrets`: the one that is there, or one that the user types."""
    key = password_key(host_name)
    question = f"Password for sudo on {host_name}"
    for _ in range(_PASSWORD_TRIES):
        password = login.secrets.pop(key, None) or None
        if password is None and login.prompter:
            password = await login.prompter.secret(question)
        if password is None:
            break
        # Test it on its own: after a wrong password, sudo would read a real command's input as further tries.
        attempt = await run([*WITH_PASSWORD, *_DO_NOTHING], stdin=password + "\n", check=False)
        if attempt.status == 0:
            login.secrets[key] = password
            return
        if not _WRONG_PASSWORD.search(attempt.stderr):
            raise HostError(f"{host_name}: sudo refuses: {last_lines(attempt.stderr, 1)}; {_REMEDY}")
        question = f"Wrong password. Password for sudo on {host_name}"
    if login.prompter:
        raise HostError(f"{host_name}: sudo got no valid password; try again, or {_REMEDY}")
    raise HostError(f"{host_name}: sudo wants a password and there is no terminal to ask on; {_REMEDY}")
