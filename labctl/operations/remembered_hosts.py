"""The list of hosts that the TUI opens when none is named."""

from collections.abc import Sequence

from labctl.history.store import History
from labctl.hosts.login import LOCAL


def remembered_hosts(history: History) -> list[str]:
    """Return the remembered hosts, or `local` if there are none."""
    return history.remembered_hosts() or [LOCAL]


def remember_hosts(history: History, names: Sequence[str]) -> None:
    """Add hosts to the list, unless the history is read-only."""
    if history.db.read_only:
        return
    # One transaction, because another terminal may be changing the list too.
    with history.db.transaction():
        history.remember_hosts(list(dict.fromkeys([*remembered_hosts(history), *names])))


def forget_hosts(history: History, names: Sequence[str]) -> None:
    """Remove hosts from the list. Their experiments stay in the history."""
    with history.db.transaction():
        history.remember_hosts([name for name in remembered_hosts(history) if name not in names])
