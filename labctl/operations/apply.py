"""Changing a host for work by hand, until `restore` or the end of a lease."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from labctl.errors import HostError, InputError, NotRestored
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.model.results import HostState, Profile
from labctl.reports.consent import consent_text
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.planning.records import ChangePlan, ProfilePlan
from labctl.toggles.preflight import run_preflight
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import unrestored_notice
from labctl.toggles.runtime.prctl import CONTROLS
from labctl.toggles.switcher import ProfileSwitcher


@dataclass(frozen=True)
class ApplyPlan:
    """What `apply_toggles` would do, for the user to agree to."""

    host_name: str
    facts: Facts
    preflight: Preflight
    changes: ChangePlan
    """Its lease is how long the change is to last."""

    @property
    def plan(self) -> ProfilePlan:
        return self.changes.profiles[0]

    @property
    def consent(self) -> str:
        return consent_text(self.host_name, self.changes, self.preflight)


@dataclass(frozen=True)
class ApplyResult:
    state: HostState
    expires: float | None
    """None where the host was already so, and nothing was changed."""


async def plan_apply(
    host: Host, toggles: Mapping[str, str], *, for_s: float | None = None, name: str | None = None
) -> ApplyPlan:
    """Changes nothing, but may ask for sudo's password. Raises InputError with the refusals, or NotRestored."""
    if process := [toggle for toggle in toggles if toggle in CONTROLS]:
        raise InputError(
            f"{process[0]} holds only for a server that labctl starts; use it in a profile of `labctl run`"
        )
    seconds = lease.lease_seconds() if for_s is None else lease.check_lease(for_s, "--for")
    facts = await read_facts(host)
    if notice := unrestored_notice(host.name, facts):
        raise NotRestored(notice)
    profiles = [Profile(name or " ".join(f"{key}={value}" for key, value in toggles.items()), toggles)]
    found = await run_preflight(host, facts, profiles)
    changes = plan_changes(facts, found, profiles, skip_unsupported=False, lease_s=seconds)
    if changes.refusals:
        raise InputError("\n".join(f"{host.name}: {refusal}" for refusal in changes.refusals))
    return ApplyPlan(host.name, facts, found, changes)


async def apply_toggles(host: Host, application: ApplyPlan, say: Callable[[str], None]) -> ApplyResult:
    """Whatever goes wrong, or if it is cancelled, the host is restored before this raises."""
    owner, seconds = holder_name("apply"), application.changes.lease_s
    # The usual lease runs until the change is verified, so that a boot without a network is rescued as early as ever.
    changes = replace(application.changes, lease_s=lease.lease_seconds())
    custody = ProfileSwitcher(host, application.facts, application.preflight, changes, owner=owner, say=say)
    async with host_lock(host, owner):
        now = await read_facts(host)
        if notice := unrestored_notice(host.name, now):
            raise NotRestored(notice)
        if now.boot_id != application.facts.boot_id:
            raise HostError(f"{host.name} has rebooted since it was looked at; try again")
        try:
            async with custody:
                state = await custody.apply_profile(application.plan.name)
            if not changes.changes_host:
                return ApplyResult(state, None)
            if not await lease.renew(host, seconds):
                raise HostError(f"{host.name}: its lease is not running, so the change can't be left in place")
            return ApplyResult(state, time.time() + seconds)
        except BaseException as error:
            if changes.changes_host:
                say(f"restoring {host.name}")
                try:
                    say(f"{host.name}: {await custody.restore()}")
                except NotRestored as failure:
                    raise NotRestored("\n".join(filter(None, [str(error), str(failure)]))) from failure
            raise
