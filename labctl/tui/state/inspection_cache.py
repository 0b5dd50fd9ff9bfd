"""The hosts as a plan needs them, looked at once so that planning can follow each key."""

import asyncio
from collections.abc import Callable, Sequence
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
    def __init__(self, login: Login, history: History, on_news: Callable[[], None]) -> None:
        self._login, self._history, self._on_news = login, history, on_news
        self._tasks: dict[object, asyncio.Task[list[HostInspection] | LabError]] = {}

    def looks(self, recipe: Recipe, hosts: Sequence[str]) -> list[HostInspection] | None:
        """None until all are in. `on_news` is called as each comes."""
        served = next((it.server for it in recipe.cases), None)
        needs = (recipe.load_host, served and served.data_dir, frozenset(it.kind for it in recipe.cases))
        groups = [tuple(hosts)] if recipe.load_host else [(it,) for it in hosts]
        for group in groups:
            if (group, needs) not in self._tasks:
                task = self._tasks[group, needs] = asyncio.create_task(self._look(recipe, group))
                task.add_done_callback(lambda task: task.cancelled() or self._on_news())
        tasks = [self._tasks[group, needs] for group in groups]
        if not all(it.done() for it in tasks):
            return None
        looks = []
        for found in (it.result() for it in tasks):
            if isinstance(found, LabError):
                raise found
            looks += found
        return looks

    async def wait(self) -> None:
        """Until one more is in."""
        await asyncio.wait([it for it in self._tasks.values() if not it.done()], return_when=asyncio.FIRST_COMPLETED)

    def close(self) -> None:
        self._on_news = lambda: None
        for task in self._tasks.values():
            task.cancel()

    async def _look(self, recipe: Recipe, hosts: Sequence[str]) -> list[HostInspection] | LabError:
        # Without toggles, so that sudo is asked for only when the user starts something that needs it.
        bare = replace(recipe, toggles={}, profiles=(Profile("as-is"),))
        try:
            return [await self._surveyed(it) for it in await inspect_hosts(bare, hosts, self._login, self._history)]
        except LabError as error:
            return error

    async def _surveyed(self, look: HostInspection) -> HostInspection:
        if look.error or look.holder:
            return look
        try:
            async with Host(look.host, self._login) as host:
                return replace(look, preflight=await run_preflight(host, look.facts, None))
        except HostError as error:
            return replace(look, error=error)
