"""Running servers as a user of their own if the login is root. `scripts/server_user.pl` chooses that user."""

from collections.abc import Sequence

from labctl.hosts.script_files import perl_command
from labctl.hosts.shell import quote
from labctl.model.facts import Facts


def unprivileged(facts: Facts, argv: Sequence[str]) -> list[str]:
    """Return a command that runs `argv` as the servers' user, with no change of process id."""
    return _as_root(facts, "run", *argv) or list(argv)


def with_user_name(facts: Facts, folder: str, argv: Sequence[str]) -> list[str]:
    """Return a command that runs `argv` as a named user, as initdb needs, to fill a folder of the servers' user."""
    return _as_root(facts, "run-named", folder, *argv) or list(argv)


def chown_script(facts: Facts, folder: str) -> str:
    """Return shell text that makes the servers' user the owner of a folder. It is empty if they run as the login."""
    return quote(*_as_root(facts, "give", folder))


def _as_root(facts: Facts, *arguments: str) -> list[str]:
    return perl_command("labctl.servers", "server_user.pl", *arguments) if facts.uid == 0 else []
