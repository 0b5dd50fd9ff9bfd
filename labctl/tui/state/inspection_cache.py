"""Inspecting hosts once, so that the plan of a new experiment can be made again at each key."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from labctl.errors import HostError, LabError
from labctl.experiment.plan.inspection import HostInspection, inspect_hosts
from labctl.history.store import History
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from labctl.model.results import Profile
from labctl.recipe.model import Recipe
from labctl.toggles.preflight import run_preflight


class InspectionCache:
    """Inspects each host once for each set of needs that a recipe can have: load host, data folder and workloads."""

    def __init__(self, login: Login, history: History) -> None:
        self._login, self._history = login, history
        self._results: dict[object, list[HostInspection] | LabError] = {}
        self._locks: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    def get(self, recipe: Recipe, hosts: Sequence[str]) -> list[HostInspection] | None:
        """Return the hosts' inspections, or None if any must be loaded first. Raise the error of one that failed."""
        keys = _groups_by_key(recipe, hosts)
        if any(key not in self._results for key in keys):
            return None
        inspections = []
        for key in keys:
            result = self._results[key]
            if isinstance(result, LabError):
                raise result
            inspections += result
        return inspections

    async def load(self, recipe: Recipe, hosts: Sequence[str]) -> None:
        """Inspect, all at once, those of the hosts that `get` lacks."""
        groups = _groups_by_key(recipe, hosts)
        await asyncio.gather(*(self._load_group(key, recipe, group) for key, group in groups.items()))

    async def _load_group(self, key: object, recipe: Recipe, hosts: Sequence[str]) -> None:
        async with self._locks[key]:
            if key not in self._results:
                self._results[key] = await self._inspect(recipe, hosts)

    async def _inspect(self, recipe: Recipe, hosts: Sequence[str]) -> list[HostInspection] | LabError:
        # Leave out the toggles, so that sudo's password is asked for only when the user starts something.
        without_toggles = replace(recipe, toggles={}, profiles=(Profile("as-is"),))
        try:
            inspections = await inspect_hosts(without_toggles, hosts, self._login, self._history)
            return [await self._with_full_preflight(inspection) for inspection in inspections]
        except LabError as error:
            return error

    async def _with_full_preflight(self, inspection: HostInspection) -> HostInspection:
        """Run the checks for every toggle, since the user may yet choose any."""
        if inspection.error or inspection.holder:
            return inspection
        try:
            async with Host(inspection.host, self._login) as host:
                return replace(inspection, preflight=await run_preflight(host, inspection.facts, None))
        except HostError as error:
            return replace(inspection, error=error)


def _groups_by_key(recipe: Recipe, hosts: Sequence[str]) -> dict[object, tuple[str, ...]]:
    """Return the groups of hosts that are inspected together. Hosts that share a load host form one group."""
    server = recipe.cases[0].server if recipe.cases else None
    needs = (recipe.load_host, server and server.data_dir, frozenset(case.kind for case in recipe.cases))
    groups = [tuple(hosts)] if recipe.load_host else [(host,) for host in hosts]
    return {(group, needs): group for group in groups}
