"""Reading the facts of several hosts at once. Nothing is changed."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labctl.errors import HostError
from labctl.hosts.facts.read import Facts, read_facts, read_sysroot
from labctl.hosts.host import Host
from labctl.hosts.login import Login, parse_address


@dataclass(frozen=True)
class InspectResult:
    """The facts of each host that could be read, and the error of each that could not, by name."""

    facts: Mapping[str, Facts]
    errors: Mapping[str, str] = field(default_factory=dict)


async def inspect(names: Sequence[str], login: Login) -> InspectResult:
    """Read the hosts in parallel. A host that fails does not stop the others."""
    names = list(dict.fromkeys(names))
    for name in names:
        parse_address(name)
    outcomes = await asyncio.gather(*(_facts_or_error(name, login) for name in names))
    facts, errors = {}, {}
    for name, outcome in zip(names, outcomes, strict=True):
        if isinstance(outcome, Facts):
            facts[name] = outcome
        else:
            errors[name] = str(outcome)
    return InspectResult(facts, errors)


def inspect_copy(sysroot: Path) -> InspectResult:
    """Read a copied /proc and /sys tree in place of a host."""
    return InspectResult({str(sysroot): read_sysroot(sysroot)})


async def _facts_or_error(name: str, login: Login) -> Facts | HostError:
    try:
        async with Host(name, login) as host:
            return await read_facts(host)
    except HostError as error:
        return error
