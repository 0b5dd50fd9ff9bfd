"""Running servers as a user other than root."""

from collections.abc import Sequence

from labctl.hosts.script_files import perl_command
from labctl.model.facts import Facts

_SERVER_USER = "nobody"


def server_user(facts: Facts) -> str | None:
    """Return the user that servers run as if the login is root. Return None if they run as the login."""
    return _SERVER_USER if facts.uid == 0 else None


def unprivileged(facts: Facts, argv: Sequence[str]) -> list[str]:
    """Return a command that runs `argv` as the servers' user, with no change of process id."""
    if user := server_user(facts):
        return perl_command("labctl.servers", "run_as.pl", user, *argv)
    return list(argv)
