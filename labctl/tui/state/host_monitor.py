"""Sampling the hosts that no experiment is measuring. Each has a task of its own, so that none can delay another."""

import asyncio
import contextlib
import importlib
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace

from labctl.errors import LabError
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import lock_holder
from labctl.hosts.login import LOCAL, Login
from labctl.hosts.retry import Backoff
from labctl.hosts.sampler import sample_cores
from labctl.model.experiment import LogKind, LogLine
from labctl.model.facts import Facts, diff
from labctl.toggles.restore.record import unrestored_notice
from labctl.tui.state.snapshot import HostView

FACTS_INTERVAL_S = 10
UNSELECTED_SAMPLE_INTERVAL_S = 5
MAX_LOG_LINES = 500
_UNSELECTED_FACTS_INTERVAL_S = 120
_FIRST_SAMPLE_S = 0.1
"""Only ten of the kernel's ticks, which is coarse, but the first frame waits for this sample."""
_LONGEST_PAUSE_S = 30
_LOGGED_FACTS = ("kernel", "microcode", "smt", "cmdline", "vulnerabilities")


class HostMonitor:
    """Keeps a connection to each followed host, and a view of it that is up to date."""

    def __init__(self, login: Login) -> None:
        self.views: dict[str, HostView] = {}
        self.log: deque[LogLine] = deque(maxlen=MAX_LOG_LINES)
        self.selected = ""
        self.interval_s = 1.0
        """How often the selected host is sampled."""
        self.on_change: Callable[[], None] = lambda: None
        """Called when a host has connected, been lost or changed, which should not wait for the next refresh."""
        self._login = login
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._tried: set[str] = set()

    def follow(self, names: Collection[str]) -> None:
        """Connect to these hosts, and disconnect from all others."""
        for name in self._tasks.keys() - set(names):
            self._tasks.pop(name).cancel()
        for name in names:
            if name not in self._tasks:
                known = self.views.get(name, HostView(name))
                self.views[name] = replace(known, source="connecting", activity="connecting", error="")
                self._tasks[name] = asyncio.create_task(self._stay_connected(name))

    def reconnect(self, name: str) -> None:
        """Disconnect from a host, so that the next `follow` connects again and may ask the user to log in."""
        self._tried.discard(name)
        self._login.forget_options(name)
        if task := self._tasks.pop(name, None):
            task.cancel()

    async def close(self) -> None:
        """Disconnect from all hosts, and wait until that is done."""
        tasks = list(self._tasks.values())
        self.follow(())
        await asyncio.gather(*tasks, return_exceptions=True)

    def add_log_line(self, host: str, text: str, kind: LogKind = "event") -> None:
        """Add a line to the log that is kept only while the TUI runs."""
        self.log.append(LogLine(0, time.time(), host, kind, text))

    def log_changes(self, host: str, before: Facts, after: Facts, kind: LogKind = "event") -> None:
        """Log what differs between two readings of a host."""
        if before.boot_id != after.boot_id:
            self.add_log_line(host, "the host has rebooted", kind)
        for change in diff(before, after, _LOGGED_FACTS):
            self.add_log_line(host, f"{change.name}: {change.before or 'unknown'} → {change.after or 'unknown'}", kind)

    async def _stay_connected(self, name: str) -> None:
        if name != LOCAL:
            # Import in a thread: it takes a fifth of a second, during which no key would be answered.
            await asyncio.to_thread(importlib.import_module, "labctl.hosts.ssh.transport")
        backoff = Backoff(longest_pause_s=_LONGEST_PAUSE_S, retry_refusals=False)
        while True:
            # Only the first try may ask. A dialog that opens by itself could swallow keys meant for something else.
            login = replace(self._login, prompter=None) if name in self._tried else self._login
            self._tried.add(name)
            try:
                async with Host(name, login) as host:
                    await self._watch_until_lost(host)
            except (LabError, OSError) as error:
                if self.views[name].source == "live":
                    backoff = Backoff(longest_pause_s=_LONGEST_PAUSE_S)
                pause_s = backoff.pause_after(error)
                self._mark_down(name, error, retrying=pause_s is not None)
                if pause_s is None:
                    return
                await asyncio.sleep(pause_s)

    async def _watch_until_lost(self, host: Host) -> None:
        """Sample the host and read its facts until one of the two fails, and raise that error."""
        tasks = [asyncio.create_task(self._keep_sampling(host)), asyncio.create_task(self._keep_reading_facts(host))]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _keep_sampling(self, host: Host) -> None:
        first = True

        def interval_s() -> float:
            if first:
                return _FIRST_SAMPLE_S
            if host.name == self.selected:
                return self.interval_s
            return max(self.interval_s, UNSELECTED_SAMPLE_INTERVAL_S)

        async with contextlib.aclosing(sample_cores(host, interval_s)) as samples:
            async for sample in samples:
                self.views[host.name] = self.views[host.name].with_sample(sample)
                if first:
                    self.on_change()
                first = False

    async def _keep_reading_facts(self, host: Host) -> None:
        def interval_s() -> float:
            return FACTS_INTERVAL_S if host.name == self.selected else _UNSELECTED_FACTS_INTERVAL_S

        await self._read_facts(host)
        self.add_log_line(host.name, "connected; reading /proc and /sys, and sampling /proc/stat")
        read_at = time.monotonic()
        while True:
            # Wake each second, because the interval changes when the user selects the host.
            await asyncio.sleep(1)
            if time.monotonic() - read_at >= interval_s():
                await self._read_facts(host)
                read_at = time.monotonic()

    async def _read_facts(self, host: Host) -> None:
        facts, holder = await asyncio.gather(read_facts(host), lock_holder(host))
        view = self.views[host.name]
        if view.facts:
            self.log_changes(host.name, view.facts, facts, "warning")
        updated = replace(
            view,
            source="live",
            # Keep the old object if it is equal, so that panels can compare by identity, which is quicker.
            facts=view.facts if view.facts == facts else facts,
            activity=f"in use by {holder}" if holder else "idle",
            error="",
            change_notice=unrestored_notice(host.name, facts) or "",
        )
        self._set_view(updated)

    def _mark_down(self, name: str, error: Exception, *, retrying: bool) -> None:
        view, reason = self.views[name], str(error).removeprefix(f"{name}: ")
        if reason != view.error:
            self.add_log_line(name, reason, "warning")
        self._set_view(replace(view, source="down", error=reason, activity="retrying" if retrying else "refused"))

    def _set_view(self, view: HostView) -> None:
        if view != self.views[view.name]:
            self.views[view.name] = view
            self.on_change()
