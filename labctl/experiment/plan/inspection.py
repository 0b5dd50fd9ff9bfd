"""Reading all that a plan needs to know about its hosts, without changing them."""

import asyncio
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from labctl.analysis.compare import round_noise
from labctl.errors import HostError, InputError, LabError, Unreachable
from labctl.history.search import latest_baselines
from labctl.history.store import History
from labctl.hosts.facts.read import read_facts, read_sysroot
from labctl.hosts.host import Host
from labctl.hosts.limits import visit_hosts
from labctl.hosts.lock import lock_holder
from labctl.hosts.login import LOCAL, Login, parse_address
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.model.workload_kinds import workload_kind
from labctl.recipe.case_toggles import cases_under
from labctl.recipe.model import Recipe
from labctl.servers.storage import Storage, data_storage
from labctl.toggles.preflight import run_preflight
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.runtime.extra_settings import sysctls_in_sysroot
from labctl.workloads.kinds import workload_class

_PAST_EXPERIMENTS = 10


@dataclass(frozen=True)
class HostInspection:
    """What was found out about one host, as input to a plan."""

    host: str
    facts: Facts = field(default_factory=Facts)
    preflight: Preflight = field(default_factory=Preflight)
    storage: Storage | None = None
    """The disk for the data of labctl's own servers."""
    stored_bytes: int = 0
    """The size of labctl's earlier data on that disk, which a new experiment may reuse or replace."""
    holder: str | None = None
    """Who holds the host's lock."""
    used_agent: bool = False
    """Whether the login needed an SSH agent."""
    preflight_error: LabError | None = None
    """Why the host was reached but can't run this recipe, such as a lack of root."""
    error: LabError | None = None
    """Why the host could not be inspected at all."""
    reboot_s: float | None = None
    """The median time of its reboots in earlier experiments."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """The spread between rounds in earlier experiments, by case and by kind of workload."""


async def inspect_hosts(recipe: Recipe, hosts: Sequence[str], login: Login, history: History) -> list[HostInspection]:
    """Inspect the hosts concurrently, and return them in order, followed by the recipe's load host if it has one.

    This is where the user is asked for host keys, passphrases and sudo's password.
    """
    for name in hosts:
        parse_address(name)
        if hosts.count(name) > 1:
            raise InputError(f"the host {name} is named twice")
    if recipe.load_host and (len(hosts) > 1 or recipe.load_host in hosts):
        raise InputError("a recipe with a load_host measures one other host at a time; give one -H that is not it")
    inspections = await visit_hosts(
        [*hosts, recipe.load_host] if recipe.load_host else hosts,
        lambda name: _inspect_host(name, None if name == recipe.load_host else recipe, login),
    )
    return [add_past_timings(inspection, history) for inspection in inspections]


def inspect_sysroot(root: Path, name: str = LOCAL, recipe: Recipe | None = None) -> HostInspection:
    """Inspect a copied `/proc` and `/sys` tree in place of a host, with the sysctls that the recipe sets."""
    facts = read_sysroot(root)
    toggles = [toggle for profile in recipe.profiles_for(facts) for toggle in profile.toggles] if recipe else []
    return HostInspection(name, facts, sysctls_in_sysroot(root, toggles))


def add_past_timings(inspection: HostInspection, history: History) -> HostInspection:
    """Add the host's reboot time and noise, as its latest experiments measured them."""
    noise: dict[str, float] = {}
    for id, baseline in reversed(latest_baselines(history, inspection.host, _PAST_EXPERIMENTS).items()):
        runs = history.runs(id, host=inspection.host, headline_only=True)
        kinds = {run.case: run.kind for run in runs}
        for case, spread in round_noise(runs, baseline).items():
            noise[case] = noise[kinds[case]] = spread
    reboots = history.reboot_times(inspection.host)
    return replace(inspection, noise=noise, reboot_s=statistics.median(reboots) if reboots else None)


async def _inspect_host(name: str, recipe: Recipe | None, login: Login) -> HostInspection:
    """Inspect one host. A load host is given no recipe, since only its facts and its lock matter."""
    try:
        async with Host(name, login) as host:
            facts, holder = await asyncio.gather(read_facts(host), lock_holder(host))
            inspection = HostInspection(name, facts, holder=holder, used_agent=host.used_agent)
            if recipe is None:
                return inspection
            inspection = await _add_storage(inspection, host, recipe)
            return await _add_preflight(inspection, host, recipe)
    except HostError as error:
        return HostInspection(name, error=error)


async def _add_storage(inspection: HostInspection, host: Host, recipe: Recipe) -> HostInspection:
    servers = [case.server for case in recipe.cases if workload_kind(case.kind).server and not case.server.address]
    if not servers:
        return inspection
    folders = quote(await host.directory())
    if servers[0].data_dir:
        folders += "/elsewhere/*/"
    storage, usage = await asyncio.gather(data_storage(host, servers[0]), host.run(f"du -sk {folders}", check=False))
    kibibytes = sum(map(int, re.findall(r"(?m)^\d+", usage.stdout)))
    return replace(inspection, storage=storage, stored_bytes=1024 * kibibytes)


async def _add_preflight(inspection: HostInspection, host: Host, recipe: Recipe) -> HostInspection:
    facts = inspection.facts
    try:
        if _workloads_need_root(recipe, facts):
            await host.require_root()
        preflight = await run_preflight(host, facts, recipe.profiles_for(facts), recipe.custom)
        return replace(inspection, preflight=preflight)
    except Unreachable:
        raise
    except HostError as error:
        return replace(inspection, preflight_error=error)


def _workloads_need_root(recipe: Recipe, facts: Facts) -> bool:
    """Return True if a workload acts on the whole host, as by dropping the page cache."""
    return any(
        workload_class(case.kind)
        .requirements(case.params, case.server, facts, process_toggles=False, load_host=False)
        .host_wide
        for profile in recipe.profiles_for(facts)
        for case in cases_under(recipe.cases, profile.toggles)
    )
