"""Rebooting a host, proving that it rebooted, and waiting until it is quiet enough to measure."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from labctl.errors import CommandFailed, HostError, Unreachable
from labctl.hosts.host import Host
from labctl.hosts.retry import LoginRefused, ReconnectFailed, retry
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.text import last_lines
from labctl.units import duration_setting, format_duration

_BOOT_ID_FILE = "/proc/sys/kernel/random/boot_id"
_BOOT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PACKAGE_MANAGER_TIMEOUT_S = 1800


class _StillInOldBoot(Unreachable):
    """The host answers, but has not gone down yet."""


def boot_timeout() -> float:
    """Return how many seconds one boot may take. Large servers spend many minutes in their firmware."""
    return duration_setting("LABCTL_BOOT_TIMEOUT", "20m")


def is_controller(host: Host, facts: Facts) -> bool:
    """Return True if labctl itself runs on the host's kernel, and so must not reboot it.

    Comparing boot ids also detects `ssh localhost`, and SSH from a container to the machine that it runs on.
    """
    if host.is_local:
        return True
    try:
        return Path(_BOOT_ID_FILE).read_text().strip() == facts.boot_id
    except OSError:
        return False


def reboot_function() -> str:
    """Return the shell function `start_reboot`."""
    return script_text(__package__, "reboot.sh")


def package_manager_function() -> str:
    """Return the shell function `running_package_manager`."""
    return script_text(__package__, "package_manager.sh")


class Rebooter:
    """Reboots one host and waits for it.

    It remembers a reboot that is under way. If the wait is cancelled, the restore that follows therefore waits for the
    new boot, and does not act on a host that is shutting down.
    """

    def __init__(self, host: Host, report_progress: Callable[[str], None], lease_s: float = 0) -> None:
        """Pass `lease_s` to wait for a boot without a network too: the lease ends it, and a second boot follows."""
        self._host = host
        self._report_progress = report_progress
        self._timeout_s = 2 * boot_timeout() + lease_s if lease_s else boot_timeout()
        self._old_boot_id: str | None = None
        """The boot that is ending, while a reboot is under way."""
        self._refusal: ReconnectFailed | None = None
        """Set once the host has refused too many logins. One more could get the controller banned."""

    async def wait_until_up(self) -> str:
        """Return the host's boot id, once the connection works and the host is not shutting down."""
        if self._old_boot_id:
            return await self._wait_for_new_boot()
        try:
            boot_id, shutting_down = await self._read_boot_state()
        except Unreachable:
            if self._refusal:
                raise self._refusal from None
            await self._host.connect()
            boot_id, shutting_down = await self._read_boot_state()
        self._refusal = None
        if shutting_down:
            self._report_progress(f"{self._host.name} is shutting down; waiting for it")
            self._old_boot_id = boot_id
            return await self._wait_for_new_boot()
        return boot_id

    async def wait_for_package_manager(self) -> None:
        """Wait until no package manager runs on the host. Raise HostError if one still does after 30 minutes."""
        script = f"{package_manager_function()}running_package_manager; exit 0"
        deadline = time.monotonic() + _PACKAGE_MANAGER_TIMEOUT_S
        reported = False
        while name := await self._host.output(script, root=True, label="look for a package manager"):
            if time.monotonic() > deadline:
                raise HostError(
                    f"{self._host.name}: {name} is still running after {format_duration(_PACKAGE_MANAGER_TIMEOUT_S)}, "
                    "and a reboot would interrupt it; try again when it has ended"
                )
            if not reported:
                self._report_progress(f"waiting for {name} to end before the reboot")
                reported = True
            await asyncio.sleep(3)

    async def reboot(self, boot_id: str, systemd_target: str = "reboot.target") -> float:
        """Reboot the host out of the boot `boot_id`, and return the seconds until it answered from a new one."""
        started = time.monotonic()
        self._old_boot_id = boot_id
        script = f"{reboot_function()}start_reboot {quote(systemd_target)}"
        label = f"systemctl start {systemd_target}"
        with contextlib.suppress(Unreachable):
            result = await self._host.run(script, root=True, check=False, timeout=60, label=label)
            # The shutdown may kill systemctl, or close its connection to systemd. Neither is a refusal.
            if 0 < result.status < 128 and not re.search("(?i)connection|disconnected", result.stderr):
                self._old_boot_id = None
                raise HostError(f"{self._host.name} refuses to reboot: {last_lines(result.stderr)}")
        await self._wait_for_new_boot()
        return time.monotonic() - started

    async def settle(self) -> None:
        """Wait for systemd to finish starting up, and then up to a minute for the CPUs to become idle."""
        script = script_text(__package__, "settle.sh")
        result = await self._host.run(script, check=False, timeout=600, label="wait for the host to settle")
        if result.status:
            self._report_progress(f"{self._host.name} is still busy a minute after its boot; continuing")

    async def _read_boot_state(self) -> tuple[str, bool]:
        """Return the boot id, and whether the host is shutting down. Raise Unreachable if there is no valid answer."""
        script = f"cat {_BOOT_ID_FILE}; systemctl is-system-running 2>/dev/null; exit 0"
        try:
            answer = (await self._host.run(script, timeout=60, label="read the boot id")).stdout.split()
        except CommandFailed as error:
            raise Unreachable(str(error)) from error
        if not answer or not _BOOT_ID.fullmatch(answer[0]):
            raise Unreachable(f"{self._host.name}: its answer holds no boot id")
        return answer[0], "stopping" in answer

    async def _wait_for_new_boot(self) -> str:
        """Reconnect until the host answers with a new boot id, and return that.

        If the wait is cancelled or the host's key has changed, the reboot still counts as under way.
        """
        host, login = self._host, self._host.login
        started = time.monotonic()
        # A booting host refuses logins for a while, which is no reason to ask for a password.
        host.login = replace(login, prompter=None)
        try:
            boot_id = await retry(self._connect_to_new_boot, self._timeout_s, longest_pause_s=2)
        except ReconnectFailed as error:
            self._old_boot_id = None
            if isinstance(error.last_error, LoginRefused):
                self._refusal = error
                raise
            waited = format_duration(time.monotonic() - started)
            if isinstance(error.last_error, _StillInOldBoot):
                raise HostError(
                    f"{host.name} was told to reboot {waited} ago, but is still in the same boot"
                ) from error
            raise Unreachable(
                f"{host.name} has not come back from its reboot after {waited}; if its boot hangs, reset it from its "
                f"console, and it starts its default entry ({error.last_error})"
            ) from error
        finally:
            host.login = login
        self._old_boot_id = None
        return boot_id

    async def _connect_to_new_boot(self) -> str:
        # Each try needs a new connection, because the old one may go silent without closing.
        await self._host.connect()
        boot_id, _ = await self._read_boot_state()
        if boot_id == self._old_boot_id:
            raise _StillInOldBoot(f"{self._host.name} has not rebooted yet")
        return boot_id
