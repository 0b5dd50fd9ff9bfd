"""Rebooting a host, proving that it happened, and waiting until it is fit to be measured."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import replace

from labctl.errors import CommandFailed, HostError, Unreachable
from labctl.hosts.host import Host
from labctl.text import last_lines
from labctl.toggles.restore import lease
from labctl.toggles.restore.undo import BUSY
from labctl.units import duration_setting, format_duration

_BOOT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PROBE = "cat /proc/sys/kernel/random/boot_id; systemctl is-system-running 2>/dev/null; exit 0"
_PACKAGE_MANAGER_S = 1800
# Up to three minutes for systemd's jobs, then up to one for two seconds in which under half a CPU is at work.
_SETTLE = """
tries=0
while [ $((tries += 1)) -le 180 ]; do
  case $(systemctl is-system-running 2>/dev/null) in initializing | starting) sleep 1 ;; *) break ;; esac
done
work() { awk '$1 == "cpu" { printf "%.0f", $2 + $3 + $4 + $6 + $7 + $8; exit }' /proc/stat; }
tries=0; after=$(work)
while [ $((tries += 1)) -le 30 ]; do
  before=$after; sleep 2; after=$(work)
  [ $((after - before)) -lt 100 ] && exit 0
done
exit 1
"""


def boot_timeout() -> float:
    """How long one boot may take. Large servers spend many minutes in their firmware."""
    return duration_setting("LABCTL_BOOT_TIMEOUT", "20m")


class Rebooter:
    """It remembers a reboot that it began, so that what follows a cancelled wait does not act in mid-shutdown."""

    def __init__(self, host: Host, say: Callable[[str], None], rescue_s: float = 0) -> None:
        """`rescue_s` is the lease: a boot without a network comes back that much later, in a second boot."""
        self._host, self._say = host, say
        self._patience_s = 2 * boot_timeout() + rescue_s if rescue_s else boot_timeout()
        self._leaving: str | None = None

    async def reach(self) -> str:
        """The boot id of the host, once it has a working connection and is not on its way down."""
        if self._leaving:
            return await self._wait()
        try:
            boot_id, stopping = await self._probe()
        except Unreachable:
            await self._host.connect()
            boot_id, stopping = await self._probe()
        if stopping:
            self._say(f"{self._host.name} is shutting down; waiting for it")
            self._leaving = boot_id
            return await self._wait()
        return boot_id

    async def wait_for_package_manager(self) -> None:
        deadline, said = time.monotonic() + _PACKAGE_MANAGER_S, False
        while name := await self._host.output(f"{BUSY}\nbusy; exit 0", root=True, label="look for a package manager"):
            if time.monotonic() > deadline:
                waited = format_duration(_PACKAGE_MANAGER_S)
                raise HostError(
                    f"{self._host.name}: {name} is still running after {waited}; labctl won't reboot under it"
                )
            if not said:
                self._say(f"waiting for {name} to end before the reboot")
                said = True
            await asyncio.sleep(3)

    async def reboot(self, boot_id: str, target: str = "reboot.target") -> float:
        """The seconds until the host answered with another boot id."""
        began, self._leaving = time.monotonic(), boot_id
        script = lease.COLD_REBOOT if target == "reboot.target" else f"{lease.START_TARGET} {target}"
        with contextlib.suppress(Unreachable):
            result = await self._host.run(script, root=True, check=False, timeout=60, label=f"systemctl start {target}")
            # It may be killed by the shutdown that it asked for, or lose systemd's answer.
            if 0 < result.status < 128 and not re.search("(?i)connection|disconnected", result.stderr):
                self._leaving = None
                raise HostError(f"{self._host.name} refuses to reboot: {last_lines(result.stderr)}")
        await self._wait()
        return time.monotonic() - began

    async def settle(self) -> None:
        if (await self._host.run(_SETTLE, check=False, timeout=600, label="wait for the host to settle")).status:
            self._say(f"{self._host.name} is still busy a minute after its boot; going on")

    async def _probe(self) -> tuple[str, bool]:
        try:
            lines = (await self._host.run(_PROBE, timeout=60, label="read the boot id")).stdout.split()
        except CommandFailed as error:
            raise Unreachable(str(error)) from error
        if not lines or not _BOOT_ID.fullmatch(lines[0]):
            raise Unreachable(f"{self._host.name}: its answer holds no boot id")
        return lines[0], "stopping" in lines

    async def _wait(self) -> str:
        """Each try has a new connection, since the old one may go silent without closing."""
        host, began = self._host, time.monotonic()
        # Logins are refused for a while during a boot, which is no reason to ask for a password.
        login, host.login = host.login, replace(host.login, prompter=None)
        try:
            while True:
                try:
                    await host.connect()
                    boot_id, _ = await self._probe()
                    if boot_id != self._leaving:
                        self._leaving = None
                        return boot_id
                    failure: HostError = HostError(f"{host.name} was told to reboot, but is still in the same boot")
                except Unreachable as error:
                    advice = "if its boot hangs, reset it from its console, and it starts its default entry"
                    failure = Unreachable(f"{host.name} has not come back from its reboot; {advice} ({error})")
                waited = time.monotonic() - began
                if waited > self._patience_s:
                    self._leaving = None
                    raise type(failure)(f"after {format_duration(waited)}, {failure}")
                await asyncio.sleep(min(5, 1 + waited / 60))
        finally:
            host.login = login
