"""The `irq` toggle, which puts network interrupts and RPS on all CPUs or on one."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from labctl.hosts.facts.read import CPU, parse_cpu_list
from labctl.model.facts import Facts
from labctl.model.toggle_names import IRQ
from labctl.toggles.kinds.base import ALREADY_SET, ObservedState, ProfileDraft, Toggle, ToggleKind, by_name
from labctl.toggles.plans import ProfilePlan, SettingWrite, ToggleOutcome
from labctl.toggles.runtime.interrupts import (
    AFFINITIES,
    IRQBALANCE,
    affinities_write,
    format_mask,
    irqbalance_write,
    is_rps_mask,
    parse_affinities,
    parse_mask,
)
from labctl.toggles.runtime.settings import setting_mismatches


class IrqKind(ToggleKind):
    """The `irq` toggle. Interrupts that the kernel refuses to move stay where they are, and the state says how many."""

    via = "runtime"
    toggles = by_name(Toggle(IRQ, via, "Network interrupts and RPS, over all CPUs or on one", ("spread", "one")))

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        found = draft.preflight.found(IRQ)
        if IRQ in toggles:
            draft.outcomes[IRQ] = _plan_toggle(toggles[IRQ], found, draft)
        if IRQ not in draft.differences:
            # With fewer CPUs, or other drivers' settings, the interrupts can't be put exactly where they were.
            is_same_system = draft.kernel == draft.facts.kernel and not (draft.added or draft.removed)
            can_match = is_same_system and "smt" not in draft.new_modes
            draft.inherited += [
                write if can_match or write.path == IRQBALANCE else replace(write, checked=False) for write in found
            ]

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        if not any(toggle.name == IRQ for toggle in plan.changing_toggles):
            return []
        writes = {write.path: write for write in plan.target.writes if write.setting == IRQ}
        if not writes:
            return ["irq: the interrupts were never read, so they were not moved"]
        cpus = _target_cpus(plan, now)
        masks = {path: now.files[path] for path in writes if is_rps_mask(path) and path in now.files}
        messages = setting_mismatches([writes[IRQBALANCE]], now.files, required=True)
        messages += [
            f"irq: wanted {format_mask(cpus)} in {path}, found {mask}"
            for path, mask in masks.items()
            if parse_mask(mask) != set(cpus)
        ][:1]
        affinities = parse_affinities(now.files.get(AFFINITIES, ""))
        if not masks and _count_misplaced(affinities, cpus) == len(affinities):
            messages.append("irq: the kernel refused to move any network interrupt, and it has no RPS")
        return messages

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        if cpus := _target_cpus(plan, now):
            affinities = parse_affinities(now.files.get(AFFINITIES, ""))
            unmoved = _count_misplaced(affinities, cpus)
            note = f", but {unmoved} of {len(affinities)} interrupts can't be moved" if unmoved else ""
            state.settings[IRQ] = plan.in_effect[IRQ] + note
        elif any(write.setting == IRQ for write in plan.target.inherited):
            state.settings[IRQ] = "as found"


def _plan_toggle(value: str, found: Sequence[SettingWrite], draft: ProfileDraft) -> ToggleOutcome:
    """Add the toggle's writes to the draft, and return its outcome."""
    if problem := draft.preflight.setting_problems.get(IRQ):
        return ToggleOutcome("unsupported", problem)
    if not found:
        draft.differences[IRQ] = value
        return ToggleOutcome("changes", "currently unknown")
    isolated = parse_cpu_list(" ".join(draft.command_line.value(name) or "" for name in ("isolcpus", "nohz_full")))
    cpus = [cpu for cpu in _online_cpus(draft.facts) if cpu not in isolated] or [0]
    if value == "one":
        cpus = cpus[:1]

    values = {write.path: write.value for write in found}
    affinities, masks = parse_affinities(values[AFFINITIES]), list(filter(is_rps_mask, values))
    has_irqbalance = values[IRQBALANCE] == "running"
    is_in_place = not _count_misplaced(affinities, cpus) and all(
        parse_mask(values[path]) == set(cpus) for path in masks
    )
    if is_in_place and not has_irqbalance:
        return ToggleOutcome("no_effect", ALREADY_SET)

    draft.differences[IRQ] = cpu_numbers = " ".join(map(str, cpus))
    draft.writes += [irqbalance_write("stopped"), affinities_write(cpu_numbers)]
    draft.writes += [SettingWrite(IRQ, path, format_mask(cpus)) for path in masks]
    where = f"over {len(cpus)} CPUs" if len(cpus) > 1 else f"on CPU {cpus[0]}"
    note = "; irqbalance is stopped meanwhile" if has_irqbalance else ""
    return ToggleOutcome(
        "changes", f"network interrupts ({len(affinities)}) and RPS queues ({len(masks)}) {where}{note}"
    )


def _online_cpus(facts: Facts) -> list[int]:
    return parse_cpu_list(facts.files.get(f"{CPU}/online", "")) or list(range(facts.cpus or 1))


def _target_cpus(plan: ProfilePlan, now: Facts) -> list[int]:
    """Return those of the CPUs that the plan moves interrupts to which are online now. Empty if it moves none."""
    online = _online_cpus(now)
    planned = [write.value for write in plan.target.writes if write.path == AFFINITIES]
    return [cpu for cpu in parse_cpu_list(" ".join(planned)) if cpu in online]


def _count_misplaced(affinities: Sequence[str], cpus: Sequence[int]) -> int:
    """Return how many interrupts are not where they would be if each of the CPUs got one in turn."""
    return sum(affinity != str(cpu) for affinity, cpu in zip(affinities, itertools.cycle(cpus), strict=False))
