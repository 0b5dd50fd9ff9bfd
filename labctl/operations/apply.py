"""Applying toggles to a host for work by hand. They last until `restore`, or until the lease expires."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from labctl.errors import HostError, InputError, NotRestored
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.model.facts import Facts
from labctl.model.results import HostState, Profile, format_toggles
from labctl.operations.callbacks import Confirm, ReportProgress, require_confirmation
from labctl.operations.restore import require_restored
from labctl.recipe.custom_toggles import check_defined, load_custom_toggles
from labctl.toggles.kinds.registry import leaves_host_alone
from labctl.toggles.planning.build import available_toggles, plan_changes
from labctl.toggles.plans import ChangePlan, ProfilePlan, ToggleOption
from labctl.toggles.preflight import run_preflight
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore import lease
from labctl.toggles.switcher import ProfileSwitcher
from labctl.units import parse_duration


@dataclass(frozen=True)
class ApplyPlan:
    """What `apply` would do, for the user to agree to."""

    host_name: str
    facts: Facts
    preflight: Preflight
    changes: ChangePlan
    """Its `lease_s` is how long the change will last."""

    @property
    def profile(self) -> ProfilePlan:
        """The plan of the one profile that the toggles make."""
        return self.changes.profiles[0]


@dataclass(frozen=True)
class ApplyResult:
    """What `apply` did."""

    plan: ApplyPlan
    state: HostState
    """As verified after the change."""
    expires: float | None
    """When the host undoes the change. None if it was already in this state, so that nothing was changed."""


@dataclass(frozen=True)
class ToggleChoices:
    """What a toggle picker needs to know about a host, so that it can preview each choice without asking the host."""

    facts: Facts
    preflight: Preflight

    @property
    def options(self) -> list[ToggleOption]:
        """Every toggle, with its values and whether this host supports it."""
        return available_toggles(self.facts, self.preflight)

    def preview(self, toggles: Mapping[str, str]) -> ChangePlan:
        """Return what these toggles would change."""
        return plan_changes(self.facts, self.preflight, [_profile(toggles)], skip_unsupported=False)


async def read_toggle_choices(host: Host) -> ToggleChoices:
    """Read which toggles a host offers. Raise NotRestored if labctl has already changed it."""
    facts = await require_restored(host)
    return ToggleChoices(facts, await run_preflight(host, facts, None))


def parse_lease(text: str, label: str) -> float:
    """Return how many seconds a change is to last. `label` names the flag or field in an error message."""
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise InputError(f"{label}: {error}") from error
    return lease.check_lease(seconds, label)


async def apply(
    host: Host,
    toggles: Mapping[str, str],
    confirm: Confirm[ApplyPlan],
    report_progress: ReportProgress,
    *,
    for_s: float | None = None,
    name: str | None = None,
    recipe: str | None = None,
) -> ApplyResult:
    """Plan the change, ask the user, then apply and verify it.

    `confirm` also gets a plan that changes nothing, so that the user can see why.
    """
    plan = await plan_apply(host, toggles, for_s=for_s, name=name, recipe=recipe)
    await require_confirmation(confirm, plan)
    return await apply_toggles(host, plan, report_progress)


async def plan_apply(
    host: Host,
    toggles: Mapping[str, str],
    *,
    for_s: float | None = None,
    name: str | None = None,
    recipe: str | None = None,
) -> ApplyPlan:
    """Plan the change without making it. This may ask for sudo's password. `recipe` defines any custom toggles.

    Raise InputError if the host can't take the toggles, and NotRestored if labctl has already changed it.
    """
    for toggle in toggles:
        if leaves_host_alone(toggle):
            raise InputError(f"{toggle} applies only to a server that labctl starts; use it with `labctl run -p`")
    custom = load_custom_toggles(recipe) if recipe else {}
    try:
        check_defined(toggles, custom)
    except ValueError as error:
        raise InputError(f"{recipe}: {error}" if recipe else f"{error}; name that recipe with --recipe") from error
    lease_s = lease.lease_seconds() if for_s is None else lease.check_lease(for_s, "--for")
    facts = await require_restored(host)
    profiles = [_profile(toggles, name)]
    preflight = await run_preflight(host, facts, profiles, custom)
    changes = plan_changes(facts, preflight, profiles, skip_unsupported=False, lease_s=lease_s)
    if changes.refusals:
        raise InputError("\n".join(f"{host.name}: {refusal}" for refusal in changes.refusals))
    return ApplyPlan(host.name, facts, preflight, changes)


async def apply_toggles(host: Host, plan: ApplyPlan, report_progress: ReportProgress) -> ApplyResult:
    """Make and verify a planned change. If that fails or is cancelled, restore the host before raising."""
    owner = holder_name("apply")
    # Keep the default lease until the change is verified. With a long one, a host that boots without a network
    # would stay out of reach for all of it.
    changes = replace(plan.changes, lease_s=lease.lease_seconds())
    switcher = ProfileSwitcher(host, plan.facts, plan.preflight, changes, owner=owner, report_progress=report_progress)
    async with host_lock(host, owner):
        facts = await require_restored(host)
        if facts.boot_id != plan.facts.boot_id:
            raise HostError(f"{host.name} has rebooted since the change was planned; try again")
        try:
            async with switcher:
                state = await switcher.apply_profile(plan.profile.name)
            if not changes.changes_host:
                return ApplyResult(plan, state, expires=None)
            if not await lease.renew(host, plan.changes.lease_s):
                raise HostError(f"{host.name}: the lease timer is not running, so the change can't be left in place")
            return ApplyResult(plan, state, expires=time.time() + plan.changes.lease_s)
        except BaseException as error:
            if changes.changes_host:
                await _restore_after_failure(host, switcher, error, report_progress)
            raise


async def _restore_after_failure(
    host: Host, switcher: ProfileSwitcher, cause: BaseException, report_progress: ReportProgress
) -> None:
    """Restore the host. If that fails too, raise NotRestored with both errors."""
    report_progress(f"restoring {host.name}")
    try:
        outcome = await switcher.restore()
    except NotRestored as failure:
        raise NotRestored(f"{cause}\n{failure}".strip()) from failure
    report_progress(f"{host.name}: {outcome}")


def _profile(toggles: Mapping[str, str], name: str | None = None) -> Profile:
    return Profile(name or format_toggles(toggles), toggles)
