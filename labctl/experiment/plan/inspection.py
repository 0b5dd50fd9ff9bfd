"""Finding out all that a plan needs to know about its hosts. Nothing is changed."""

import asyncio
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from labctl.analysis.compare import round_noise
from labctl.errors import HostError, InputError, LabError, Unreachable
from labctl.history.store import History
from labctl.hosts.facts.read import Facts, read_facts, read_sysroot
from labctl.hosts.host import Host
from labctl.hosts.lock import lock_holder
from labctl.hosts.login import LOCAL, Login, parse_address
from labctl.hosts.shell import quote
from labctl.recipe.model import Recipe
from labctl.servers.process import Storage, data_storage
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.preflight import run_preflight
from labctl.workloads.kinds import workload_class


@dataclass(frozen=True)
class HostInspection:
    """One host, as a plan sees it."""

    host: str
    facts: Facts = field(default_factory=Facts)
    preflight: Preflight = field(default_factory=Preflight)
    storage: Storage | None = None
    """Where the data of labctl's own servers goes."""
    held_bytes: int = 0
    """What labctl's earlier data takes there, some of which may be used again."""
    holder: str | None = None
    """Who has its lock."""
    used_agent: bool = False
    obstacle: LabError | None = None
    """Why it could be seen, but not as far as the recipe needs: no root, say."""
    error: LabError | None = None
    """Why it could not be seen at all."""
    reboot_s: float | None = None
    noise: Mapping[str, float] = field(default_factory=dict)
    """From earlier experiments: the spread between rounds, by case and by kind of workload."""


async def inspect_hosts(recipe: Recipe, hosts: Sequence[str], login: Login, history: History) -> list[HostInspection]:
    """Side by side, with the load host last. This is where host keys, passphrases and sudo's password are asked for."""
    for name in hosts:
        parse_address(name)
        if hosts.count(name) > 1:
            raise InputError(f"the host {name} is named twice")
    if recipe.load_host and (len(hosts) > 1 or recipe.load_host in hosts):
        raise InputError("a recipe with a load_host measures one other host at a time; give one -H that is not it")
    looks = [_look(name, recipe, login) for name in hosts]
    looks += [_look(recipe.load_host, None, login)] if recipe.load_host else []
    return [add_past_timings(it, history) for it in await asyncio.gather(*looks)]


def inspect_sysroot(root: Path, name: str = LOCAL) -> HostInspection:
    return HostInspection(name, read_sysroot(root))


def add_past_timings(look: HostInspection, history: History) -> HostInspection:
    """Add what the host's earlier experiments say about its reboots and its noise."""
    noise: dict[str, float] = {}
    for experiment in reversed(history.experiments(host=look.host, limit=10)):
        runs = [] if experiment.imported else history.runs(experiment.id, host=look.host, headline_only=True)
        kinds = {run.case: run.kind for run in runs}
        for case, spread in round_noise(runs, experiment.baseline).items():
            noise[case] = noise[kinds[case]] = spread
    reboots = history.reboot_times(look.host)
    return replace(look, noise=noise, reboot_s=statistics.median(reboots) if reboots else None)


async def _look(name: str, recipe: Recipe | None, login: Login) -> HostInspection:
    try:
        async with Host(name, login) as host:
            facts, holder = await asyncio.gather(read_facts(host), lock_holder(host))
            look = HostInspection(name, facts, holder=holder, used_agent=host.used_agent)
            if recipe is None:
                return look
            look = await _with_storage(look, host, recipe)
            try:
                if _acts_host_wide(recipe, facts):
                    await host.require_root()
                return replace(look, preflight=await run_preflight(host, facts, recipe.profiles_for(facts)))
            except Unreachable:
                raise
            except HostError as error:
                return replace(look, obstacle=error)
    except HostError as error:
        return HostInspection(name, error=error)


def _acts_host_wide(recipe: Recipe, facts: Facts) -> bool:
    return any(
        workload_class(it.kind).needs(it.params, it.server, facts, process_toggles=False, load_host=False).host_wide
        for it in recipe.cases
    )


async def _with_storage(look: HostInspection, host: Host, recipe: Recipe) -> HostInspection:
    served = [it.server for it in recipe.cases if workload_class(it.kind).server_kind and not it.server.address]
    if not served:
        return look
    held = quote(await host.directory()) + ("/elsewhere/*/" if served[0].data_dir else "")
    storage, sizes = await asyncio.gather(data_storage(host, served[0]), host.run(f"du -sk {held}", check=False))
    return replace(look, storage=storage, held_bytes=1024 * sum(map(int, re.findall(r"(?m)^\d+", sizes.stdout))))
