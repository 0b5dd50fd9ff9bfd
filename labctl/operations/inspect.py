"""Reading the facts of several hosts at once. Nothing is changed."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from labctl import paths
from labctl.errors import HistoryError, HostError
from labctl.history.store import History
from labctl.hosts.facts.read import read_facts, read_sysroot
from labctl.hosts.host import Host
from labctl.hosts.limits import visit_hosts
from labctl.hosts.login import Login, parse_address
from labctl.model.facts import Facts
from labctl.operations.results import unrestored_notices
from labctl.toggles.restore.record import unrestored_notice


@dataclass(frozen=True)
class InspectResult:
    """The facts of each host that could be read, and the error of each that could not, by name."""

    facts: Mapping[str, Facts]
    errors: Mapping[str, str]
    warnings: Sequence[str]
    """One for each host that is not restored."""


async def inspect(names: Sequence[str], login: Login) -> InspectResult:
    """Read the hosts in parallel. A host that fails does not stop the others."""
    names = list(dict.fromkeys(names))
    for name in names:
        parse_address(name)
    outcomes = await visit_hosts(names, lambda name: _facts_or_error(name, login))
    facts, errors = {}, {}
    for name, outcome in zip(names, outcomes, strict=True):
        if isinstance(outcome, Facts):
            facts[name] = outcome
        else:
            errors[name] = str(outcome)
    return InspectResult(facts, errors, _notices_from_hosts(facts) + _notices_from_history(list(errors)))


def inspect_copy(sysroot: Path) -> InspectResult:
    """Read a copied /proc and /sys tree in place of a host."""
    facts = {str(sysroot): read_sysroot(sysroot)}
    return InspectResult(facts, {}, _notices_from_hosts(facts))


def _notices_from_hosts(facts: Mapping[str, Facts]) -> list[str]:
    return [notice for name in facts if (notice := unrestored_notice(name, facts[name]))]


def _notices_from_history(unreachable: Sequence[str]) -> list[str]:
    """Return what the history says of hosts that can't be asked. A broken history does not fail an inspection."""
    if unreachable and paths.history_file().exists():
        with contextlib.suppress(HistoryError), History() as history:
            return unrestored_notices(history, unreachable)
    return []


async def _facts_or_error(name: str, login: Login) -> Facts | HostError:
    try:
        async with Host(name, login) as host:
            return await read_facts(host)
    except HostError as error:
        return error
