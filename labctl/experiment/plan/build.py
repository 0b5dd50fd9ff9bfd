"""What an experiment would do, and whether it can: a pure function of the recipe and the hosts' facts."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from labctl.analysis import stats
from labctl.errors import HostError, InputError, LabError, NotRestored
from labctl.experiment.plan.inspection import HostInspection
from labctl.experiment.plan.schedule import new_seed
from labctl.hosts.lock import HostBusy
from labctl.model.results import Profile
from labctl.recipe.model import Recipe
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.planning.records import ChangePlan
from labctl.toggles.restore.record import unrestored_notice
from labctl.units import format_clock, format_duration, format_size
from labctl.workloads.base import Requirements
from labctl.workloads.kinds import workload_class

# Until the history knows better. Servers spend minutes in their firmware.
_GUEST_REBOOT_S, _METAL_REBOOT_S = 90, 240
_LONG_S = 20 * 60


@dataclass(frozen=True)
class HostPlan:
    inspection: HostInspection
    profiles: tuple[Profile, ...]
    changes: ChangePlan
    needs: Mapping[str, Requirements]
    """By case."""
    rounds: int
    refusals: tuple[LabError, ...]

    @property
    def host(self) -> str:
        return self.inspection.host

    @property
    def host_wide(self) -> list[str]:
        return sorted({it.host_wide for it in self.needs.values() if it.host_wide})

    @property
    def needs_consent(self) -> bool:
        return self.changes.changes_host or bool(self.host_wide)

    @property
    def warnings(self) -> list[str]:
        """Those that bear on the results."""
        return list(
            dict.fromkeys([*self.changes.warnings, *(text for it in self.needs.values() for text in it.warnings)])
        )

    @property
    def reboots(self) -> int:
        """One for each profile in each round, one to calibrate if any case does, and one to restore."""
        calibrates = any(it.calibration_seconds for it in self.needs.values())
        return self.rounds * len(self.profiles) + calibrates + 1 if self.changes.reboots else 0

    @property
    def estimate_s(self) -> float:
        reboot_s = self.inspection.reboot_s or (_GUEST_REBOOT_S if self.inspection.facts.guest else _METAL_REBOOT_S)
        setup = sum(it.setup_seconds for it in _datasets(self.needs))
        calibration = sum(it.calibration_seconds for it in self.needs.values())
        runs = self.rounds * len(self.profiles) * sum(it.seconds for it in self.needs.values())
        return setup + calibration + runs + self.reboots * reboot_s

    def resolvable(self, kinds: Mapping[str, str]) -> dict[str, float]:
        """By case, the smallest effect that these rounds can tell from nothing, going by the host's past noise."""
        if self.rounds < stats.FEWEST_ROUNDS or len(self.profiles) < 2:
            return {}
        alpha, noise = stats.ALPHA / (len(self.profiles) - 1), self.inspection.noise
        known = {case: noise.get(case, noise.get(kind)) for case, kind in kinds.items()}
        return {
            case: math.expm1(stats.half_width(it, self.rounds, alpha)) for case, it in known.items() if it is not None
        }


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    """With the rounds that will be run."""
    seed: int
    hosts: tuple[HostPlan, ...]
    unavailable_hosts: tuple[HostInspection, ...]
    """Hosts that can't be reached or are in use, while others can go ahead."""
    refusals: tuple[LabError, ...]
    warnings: tuple[str, ...]

    @property
    def runnable(self) -> bool:
        return not self.refusals

    @property
    def needs_consent(self) -> bool:
        return any(host.needs_consent for host in self.hosts)

    @property
    def estimate_s(self) -> float:
        return max(host.estimate_s for host in self.hosts)

    def require_runnable(self) -> None:
        """Raises all the refusals as one error, of the kind whose exit status comes first."""
        for kind in (InputError, NotRestored, LabError):
            if any(isinstance(it, kind) for it in self.refusals):
                raise kind("\n".join(map(str, self.refusals)))

    def resolvable(self, host: HostPlan) -> dict[str, float]:
        return host.resolvable({case.name: case.kind for case in self.recipe.cases})

    def host_json(self, host: HostPlan) -> dict[str, Any]:
        return {
            "host": host.host,
            "reboots": host.reboots,
            "estimate_s": round(host.estimate_s),
            "profiles": [{k: v for k, v in asdict(it).items() if k != "target"} for it in host.changes.profiles],
            "host_wide": host.host_wide,
            "storage": host.inspection.storage and asdict(host.inspection.storage),
            "disk_bytes": sum(it.disk_bytes for it in _datasets(host.needs)),
            "resolvable": self.resolvable(host),
            "warnings": host.warnings,
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "runnable": self.runnable,
            "refusals": [str(it) for it in self.refusals],
            "warnings": list(self.warnings),
            "estimate_s": round(self.estimate_s),
            "recipe": self.recipe.name,
            "rounds": self.recipe.rounds,
            "seed": self.seed,
            "cases": [case.name for case in self.recipe.cases],
            "hosts": [self.host_json(host) for host in self.hosts],
        }


def make_plan(
    recipe: Recipe, looks: Sequence[HostInspection], *, seed: int | None = None, budget_s: float | None = None
) -> Plan:
    """Raises only if no host could be seen. Whatever else is wrong is among the refusals."""
    load = [look for look in looks if look.host == recipe.load_host]
    looks = [look for look in looks if look not in load]
    if all(look.error for look in looks):
        raise HostError("\n".join(str(look.error) for look in looks))
    if any(not look.error and not look.holder for look in looks):
        looks = [replace(it, error=HostBusy(it.host, it.holder)) if it.holder else it for it in looks]
    hosts = [_plan_host(recipe, look) for look in looks if not look.error]
    refusals = [it for host in hosts for it in host.refusals]
    refusals += [look.error or HostBusy(look.host, look.holder or "") for look in load if look.error or look.holder]
    for twins in _same_machine_groups(hosts):
        folders = [it.inspection.storage.path for it in twins if it.inspection.storage]
        if any(it.changes.changes_host for it in twins) or len(set(folders)) < len(folders):
            refusals.append(InputError(f"{_names(twins)} are one machine; name it once"))
    if budget_s is not None:
        rounds = min(_rounds_within(host, budget_s) for host in hosts)
        recipe = replace(recipe, rounds=max(1, rounds))
        hosts = [replace(host, rounds=recipe.rounds) for host in hosts]
        if not rounds:
            shortest = format_duration(max(host.estimate_s for host in hosts))
            refusals.append(
                InputError(f"one round takes about {shortest}; raise --budget, or --set a shorter duration")
            )
    lost = tuple(look for look in looks if look.error)
    plan = Plan(recipe, new_seed() if seed is None else seed, tuple(hosts), lost, tuple(refusals), ())
    return replace(plan, warnings=tuple(_warnings(plan, [*looks, *load])))


def _plan_host(recipe: Recipe, look: HostInspection) -> HostPlan:
    profiles = recipe.profiles_for(look.facts)
    changes = plan_changes(look.facts, look.preflight, profiles, skip_unsupported=recipe.skip_unsupported)
    flags = {"process_toggles": changes.process_toggles, "load_host": bool(recipe.load_host)}
    facts = changes.for_sizing(look.facts)
    needs = {it.name: workload_class(it.kind).needs(it.params, it.server, facts, **flags) for it in recipe.cases}

    reasons = [*changes.refusals, *(text for it in needs.values() for text in it.refusals)]
    if look.facts.container and any(it.host_wide for it in needs.values()):
        reasons.append("a container shares its host's page cache, which labctl won't drop from here")
    wanted, disk = sum(it.disk_bytes for it in _datasets(needs)), look.storage
    if disk and wanted > disk.free_bytes + look.held_bytes:
        reasons.append(
            f"the data needs about {format_size(wanted)}, and {disk.path} has {format_size(disk.free_bytes)} free; "
            "choose a smaller size or server.settings.max_wal_size, or another disk with --set server.data_dir=DIR"
        )
    refusals: list[LabError] = [InputError(f"{look.host}: {reason}") for reason in dict.fromkeys(reasons)]
    if look.holder:
        refusals = [HostBusy(look.host, look.holder)]
    elif notice := unrestored_notice(look.host, look.facts):
        refusals = [NotRestored(notice)]
    elif look.obstacle:
        refusals.append(look.obstacle)
    return HostPlan(look, profiles, changes, needs, recipe.rounds, tuple(refusals))


def _same_machine_groups(hosts: Sequence[HostPlan]) -> list[list[HostPlan]]:
    """The groups of hosts that are one machine."""
    machines: dict[str, list[HostPlan]] = {}
    for host in hosts:
        machines.setdefault(host.inspection.facts.boot_id or host.host, []).append(host)
    return [group for group in machines.values() if len(group) > 1]


def _names(hosts: Sequence[HostPlan]) -> str:
    return ", ".join(it.host for it in hosts[:4]) + (f" and {len(hosts) - 4} more" if hosts[4:] else "")


def _datasets(needs: Mapping[str, Requirements]) -> list[Requirements]:
    """One case for each set of data."""
    return list({it.dataset or case: it for case, it in needs.items()}.values())


def _rounds_within(host: HostPlan, budget_s: float) -> int:
    fixed = replace(host, rounds=0).estimate_s
    each = replace(host, rounds=1).estimate_s - fixed
    rounds = max(0, min(stats.MOST_ROUNDS, int((budget_s - fixed) / each)))
    # Drift cancels in pairs of rounds.
    return rounds - rounds % 2 if rounds > stats.FEWEST_ROUNDS else rounds


def _warnings(plan: Plan, looks: Sequence[HostInspection]) -> list[str]:
    warnings = [f"{look.error}. The other hosts go ahead without it" for look in plan.unavailable_hosts]
    warnings += [
        f"{_names(it)} are one machine, so their runs disturb each other" for it in _same_machine_groups(plan.hosts)
    ]
    if all(len(host.profiles) == 1 for host in plan.hosts):
        warnings.append("there is only one profile, so nothing is compared; add one with -p")
    elif plan.recipe.rounds < stats.FEWEST_ROUNDS:
        warnings.append(f"fewer than {stats.FEWEST_ROUNDS} rounds give no interval and no verdict")
    if through_agent := [look.host for look in looks if look.used_agent]:
        warnings.append(
            f"the login to {', '.join(through_agent)} rests on an SSH agent; a forwarded one goes with this terminal, "
            "and labctl could then not reconnect. Give this machine a key of its own for long experiments"
        )
    if plan.estimate_s > _LONG_S:
        warnings.append(
            f"this machine must stay awake and online until about {format_clock(time.time() + plan.estimate_s)}"
        )
    return warnings
