"""Idle hosts, each followed by a task of its own, so that none can hold up another."""

import asyncio
import contextlib
import importlib
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from labctl.errors import LabError, Unreachable
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import lock_holder
from labctl.hosts.login import LOCAL, Login
from labctl.hosts.sampler import sample_cores
from labctl.model.experiment import LogKind, LogLine
from labctl.toggles.restore.record import unrestored_notice
from labctl.tui.state.snapshot import HostView

FACTS_S = 10
_UNSELECTED_FACTS_S = 120
_UNSELECTED_SAMPLE_S = 5
_FIRST_SAMPLE_S = 0.1
"""Ten of the kernel's ticks: coarse, but the first frame waits for it."""
_LONGEST_PAUSE_S = 30
_MOST_REFUSALS = 6
"""A host that has just booted refuses logins for a while, but endless tries could get the user locked out."""


class HostMonitor:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.views: dict[str, HostView] = {}
        self.log: deque[LogLine] = deque(maxlen=500)
        self.selected = ""
        self.interval_s = 1.0
        self.on_news: Callable[[], None] = lambda: None
        """Called for what should not wait for the next tick: a host that has come, gone or changed."""
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._asked: set[str] = set()

    def follow(self, names: Collection[str]) -> None:
        """Be connected to these and to no others."""
        for name in self._tasks.keys() - set(names):
            self._tasks.pop(name).cancel()
        for name in names:
            if name not in self._tasks:
                known = self.views.get(name, HostView(name))
                self.views[name] = replace(known, link="connecting", doing="connecting", error="")
                self._tasks[name] = asyncio.create_task(self._keep(name))

    def reconnect(self, name: str) -> None:
        """At the next `follow`, and with leave to ask questions again."""
        self._asked.discard(name)
        if task := self._tasks.pop(name, None):
            task.cancel()

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        self.follow(())
        await asyncio.gather(*tasks, return_exceptions=True)

    def note(self, host: str, text: str, kind: LogKind = "event") -> None:
        self.log.append(LogLine(0, time.time(), host, kind, text))

    async def _keep(self, name: str) -> None:
        if name != LOCAL:
            # In a thread, since a fifth of a second without keys would be felt.
            await asyncio.to_thread(importlib.import_module, "labctl.hosts.ssh.transport")
        pause, refusals_left = 0.5, 1
        while True:
            # Only the first try may ask: a dialog that comes by itself could swallow keys meant for something else.
            login = replace(self.login, prompter=None) if name in self._asked else self.login
            self._asked.add(name)
            try:
                async with Host(name, login) as host:
                    await self._attend(host)
            except (LabError, OSError) as error:
                if self.views[name].link == "live":
                    pause, refusals_left = 0.5, _MOST_REFUSALS
                pause = min(pause * 2, _LONGEST_PAUSE_S)
                refusals_left -= type(error.__cause__).__name__ == "PermissionDenied"
                passing = isinstance(error, Unreachable | OSError) and refusals_left > 0
                self._lost(name, error, passing)
                if not passing:
                    return
            await asyncio.sleep(pause)

    async def _attend(self, host: Host) -> None:
        """Until the link is lost, which it raises."""
        tasks = [asyncio.create_task(self._sample(host)), asyncio.create_task(self._reread(host))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _sample(self, host: Host) -> None:
        first = True

        def interval() -> float:
            if first:
                return _FIRST_SAMPLE_S
            return self.interval_s if host.name == self.selected else max(self.interval_s, _UNSELECTED_SAMPLE_S)

        async with contextlib.aclosing(sample_cores(host, interval)) as samples:
            async for sample in samples:
                self.views[host.name] = self.views[host.name].sampled(sample)
                if first:
                    self.on_news()
                first = False

    async def _reread(self, host: Host) -> None:
        await self._read(host)
        self.note(host.name, "connected; reading /proc and /sys, and sampling /proc/stat")
        while True:
            read_at = time.monotonic()
            await asyncio.sleep(1)
            while time.monotonic() - read_at < (FACTS_S if host.name == self.selected else _UNSELECTED_FACTS_S):
                await asyncio.sleep(1)
            await self._read(host)

    async def _read(self, host: Host) -> None:
        facts, holder = await asyncio.gather(read_facts(host), lock_holder(host))
        before = self.views[host.name].facts
        for text in differences(before, facts) if before else ():
            self.note(host.name, text, "warning")
        self._update(
            host.name,
            link="live",
            facts=before if before == facts else facts,
            doing=f"in use by {holder}" if holder else "idle",
            error="",
            changed=unrestored_notice(host.name, facts) or "",
        )

    def _lost(self, name: str, error: Exception, passing: bool) -> None:
        reason = str(error).removeprefix(f"{name}: ")
        if reason != self.views[name].error:
            self.note(name, reason, "warning")
        self._update(name, link="down", error=reason, doing="retrying" if passing else "refused")

    def _update(self, name: str, **changes: Any) -> None:
        before, self.views[name] = self.views[name], replace(self.views[name], **changes)
        if before != self.views[name]:
            self.on_news()


def differences(before: Facts, after: Facts) -> list[str]:
    """What has changed on a host, in words."""
    pairs = {name: (getattr(before, name), getattr(after, name)) for name in ("kernel", "microcode", "smt", "cmdline")}
    for name, now in after.vulnerabilities.items():
        pairs[name] = (it.text if (it := before.vulnerabilities.get(name)) else None, now.text)
    found = [f"{name}: {old or 'unknown'} → {new or 'unknown'}" for name, (old, new) in pairs.items() if old != new]
    return ["it has rebooted", *found] if before.boot_id != after.boot_id else found
