"""Holding a host through an experiment: entering each profile, watching that it lasts, and giving the host back."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from labctl.errors import HostError, NotRestored, ProfileFailed, RunFailed, Unreachable
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.host import Host
from labctl.model.results import HostState
from labctl.text import last_lines
from labctl.toggles.boot.cmdline import MARKER, CommandLine, marker_in
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.boot.reboot import Rebooter
from labctl.toggles.planning.preflight import BootSetup, Preflight
from labctl.toggles.planning.records import ChangePlan, ProfilePlan, SettingWrite
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import UNDO, RestoreRecord, is_unrestored, owner_of, unrestored_notice
from labctl.toggles.restore.restore import NOTHING_TO_RESTORE, RestoreOutcome, restore_from_record
from labctl.toggles.restore.undo import TAKEN, claim_script
from labctl.toggles.runtime import prctl
from labctl.toggles.runtime.settings import DEBUGFS, PUT, put_lines, setting_mismatches, settings_as_found
from labctl.toggles.state import BOOT_ID, read_state, read_watched
from labctl.toggles.verify import host_state, mismatches, visible_levels
from labctl.units import format_duration

_RENEW_AT_MOST_S = 300


class ProfileSwitcher:
    """Use in `async with`, which renews the lease. Leaving the block only stops renewing; `restore` restores."""

    def __init__(
        self,
        host: Host,
        facts: Facts,
        survey: Preflight,
        changes: ChangePlan,
        *,
        owner: str,
        report_progress: Callable[[str], None] = lambda message: None,
        say: Callable[[str], None] | None = None,
        on_reboot: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        """`facts` and `survey` are of the host as found. A record with the same `owner` is taken over."""
        self.host, self.changes = host, changes
        say = say or report_progress
        self._found = found = survey.merge_into(facts)
        self._boot = survey.boot or BootSetup()
        self._say, self._on_reboot = say, on_reboot
        self._rebooter = Rebooter(host, say, changes.lease_s)
        self._record = RestoreRecord(
            owner=owner,
            boot_id=found.boot_id,
            kernel=found.kernel,
            cmdline=found.cmdline,
            vulnerabilities={name: it.text for name, it in found.vulnerabilities.items()},
            levels=visible_levels(found),
            original_settings=settings_as_found(found.files),
            changed_settings=changes.knobs,
        )
        self._needs_root_to_read = changes.changes_host and any(path.startswith(DEBUGFS) for path in found.files)
        self._claimed = False
        self._plan = ProfilePlan("")
        self._now = found
        self._watched: dict[str, str] = {}
        self._said_pages_unused = False
        self._renewer: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        if self.changes.changes_host:
            self._renewer = asyncio.create_task(self._renew())
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._renewer:
            self._renewer.cancel()
            await asyncio.wait([self._renewer])

    async def apply_profile(self, profile_name: str) -> HostState:
        """Bring the host to a profile from whatever state it is in, and verify that by its effects."""
        self._plan = plan = self.changes.profile(profile_name)
        self._watched = {}
        boot_id = await self._rebooter.reach()
        inherited: Sequence[SettingWrite] = ()
        complaints = []
        if self.changes.changes_host:
            await self._claim()
            if self.changes.reboots:
                boot_id = await self._boot_into(plan, boot_id)
            rebooted = boot_id != self._found.boot_id
            inherited = [it for it in plan.target.inherited if rebooted or it.knob in self.changes.knobs]
            complaints = await self._turn([*inherited, *plan.target.writes])
        self._now, watched = await read_state(self.host, root=self._needs_root_to_read)
        if not self.changes.changes_host and is_unrestored(self._now):
            raise HostError(unrestored_notice(self.host.name, self._now))
        wrong = mismatches(plan, self._found, self._now) + setting_mismatches(
            inherited, self._now.files, required=False
        )
        if wrong:
            raise ProfileFailed(f"{self.host.name} is not in the state {plan.name}: {'; '.join(wrong + complaints)}")
        self._watched = watched
        return host_state(plan, self._now)

    async def check(self, state: HostState) -> None:
        """Raises ProfileFailed if anything has changed since `enter` gave this state."""
        now = await read_watched(self.host, root=self._needs_root_to_read)
        start = f"{self.host.name} did not stay in the state {self._plan.name}"
        if now.get(BOOT_ID) != self._watched.get(BOOT_ID):
            raise ProfileFailed(f"{start}: it has rebooted")
        changed = [path for path in {**self._watched, **now} if now.get(path) != self._watched.get(path)]
        if changed:
            steps = [f"{path} went from {self._watched.get(path)!r} to {now.get(path)!r}" for path in changed[:3]]
            raise ProfileFailed(f"{start}: {'; '.join(steps)}; is tuned or a like daemon at work?")

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """The command that starts `argv` under the entered profile's process toggles."""
        return prctl.wrap(argv, self._plan.target.process, self._found.arch)

    async def verify_process(self, pid: int) -> None:
        """Check a process that does the work, under every profile of an experiment in which any hardens it."""
        if self.changes.process_toggles:
            status = await self.host.run(["cat", f"/proc/{pid}/status"], check=False)
            if status.status:
                raise RunFailed(f"process {pid} ended before its process toggles could be checked")
            if wrong := prctl.process_mismatches(status.stdout, self._plan.target.process, self._now):
                raise ProfileFailed(f"process {pid} is not in the state {self._plan.name}: {'; '.join(wrong)}")
        if self._plan.in_effect.get("hugepages", "off") != "off" and not self._said_pages_unused:
            counts = await self.host.output("awk '/^HugePages_(Total|Free|Rsvd)/ { print $2 }' /proc/meminfo")
            total, free, reserved = map(int, counts.split())
            if total == free and not reserved:
                self._said_pages_unused = True
                self._say(f"nothing uses the huge pages of {self._plan.name}; reserve enough for all shared memory")

    async def restore(self) -> RestoreOutcome:
        """How it went, in words that follow the host's name. Raises NotRestored."""
        if not self.changes.changes_host:
            return NOTHING_TO_RESTORE
        try:
            await self._rebooter.reach()
            now = await read_facts(self.host)
            owner = owner_of(now)
            if owner is not None and owner != self._record.owner:
                # A record goes only after a verified restore, so this one was written after that.
                return RestoreOutcome(f"restored by its lease, and changed since by {owner}", True)
            if owner is None and now.record is not None and not self._claimed:
                raise NotRestored(unrestored_notice(self.host.name, now))
            if not self._claimed and not is_unrestored(now):
                return NOTHING_TO_RESTORE
            if now.record is None:
                await self._claim()
            outcome = await restore_from_record(self.host, now, self._record, self._rebooter, self._say)
        except HostError as error:
            lease_note = f"its lease undoes the change within {format_duration(self.changes.lease_s)}"
            raise NotRestored(f"{error}; {lease_note}, or run `labctl restore {self.host.name}`") from error
        self._claimed = False
        return outcome

    async def _claim(self) -> None:
        """The record, the undo script and the lease are there before anything changes."""
        loader = LOADERS[self._boot.loader] if self.changes.reboots and self._boot.loader else None
        record = replace(self._record, toggles=self._plan.in_effect, expires=round(time.time() + self.changes.lease_s))
        uid = int(await self.host.output("id -u"))
        script = claim_script(record, loader.disarm(self._boot) if loader else "", self.changes.lease_s, uid)
        was_claimed, self._claimed = self._claimed, True
        result = await self.host.run(script, root=True, check=False, label="write the record and start the lease")
        if result.status:
            self._claimed = was_claimed
        if result.status == TAKEN:
            raise HostError(unrestored_notice(self.host.name, await read_facts(self.host)))
        if result.status:
            raise HostError(f"{self.host.name}: can't leave the record and its lease: {last_lines(result.stderr)}")

    async def _boot_into(self, plan: ProfilePlan, boot_id: str) -> str:
        host, boot, kernel = self.host, self._boot, plan.target.kernel or ""
        if not boot.loader or kernel not in boot.kernels:
            raise HostError(f"{host.name}: no way is known to boot {kernel} once; plan the change again")
        loader, token = LOADERS[boot.loader], secrets.token_hex(4)
        words = _boot_words(CommandLine.parse(plan.cmdline), token, dracut=boot.dracut)
        await self._rebooter.wait_for_package_manager()
        arm = f"set -e; sh {UNDO} disarm\n{loader.arm(boot, kernel, words)}"
        label = f"arm one boot of {kernel} through {loader.title}: {' '.join(words)}"
        armed = await host.run(arm, root=True, check=False, label=label)
        if armed.status:
            await host.run(["sh", UNDO, "disarm"], root=True)
            raise ProfileFailed(f"{host.name}: can't arm the boot of {plan.name}: {last_lines(armed.stderr)}")
        self._say(f"rebooting {host.name} into {plan.name}")
        seconds = await self._rebooter.reboot(boot_id, loader.target)
        now = await read_facts(host)
        if marker_in(now.cmdline) != token:
            await host.run(f"[ ! -e {UNDO} ] || sh {UNDO} disarm", root=True, label=f"sh {UNDO} disarm")
            raise ProfileFailed(
                f"{host.name} came back without the words of {plan.name}: that boot failed or had no network, and "
                f"it fell back to its default entry; its console shows why"
            )
        self._on_reboot(seconds)
        # The entry goes at once, so that no later boot and no kernel update can meet it.
        after = f"set -e; sh {UNDO} disarm\n{lease.ensure_running(self.changes.lease_s, now.uid or 0)}"
        await host.run(after, root=True, label="remove the boot entry and renew the lease")
        await self._rebooter.settle()
        return now.boot_id or ""

    async def _turn(self, writes: Sequence[SettingWrite]) -> list[str]:
        """What the kernel said against a write, if anything. Reading back is the judge."""
        if not writes:
            return []
        label = "set " + ", ".join(dict.fromkeys(f"{write.knob} to {write.value}" for write in writes))
        result = await self.host.run(f"{PUT}\n{put_lines(writes)}", root=True, check=False, timeout=600, label=label)
        return [last_lines(result.stderr, 1)] if result.stderr.strip() else []

    async def _renew(self) -> None:
        usual = min(self.changes.lease_s / 6, _RENEW_AT_MOST_S)
        pause = usual
        while True:
            await asyncio.sleep(pause)
            pause = min(usual, 30)
            with contextlib.suppress(Unreachable):
                if not self._claimed or await lease.renew(self.host, self.changes.lease_s):
                    pause = usual


def _boot_words(line: CommandLine, token: str, *, dracut: bool) -> tuple[str, ...]:
    """With the marker, the lease, and what makes a failed boot end in a reboot and not at a prompt."""
    own = [MARKER + token, f"systemd.wants={lease.SERVICE}"]
    own += ["panic=10"] if line.value("panic") in (None, "0") else []
    own += ["rd.shell=0", "rd.emergency=reboot", "rd.timeout=600"] if dracut else []
    return (*line.words, *own, *line.for_init)
