"""The `--max-cost` gate: from an experiment's summary to an exit status and its reason."""

from collections.abc import Iterator
from dataclasses import dataclass

from labctl.analysis import evidence, exposure
from labctl.analysis.cautions import dropped_toggles
from labctl.analysis.cost import has_cost_verdict, highest_cost, with_cost_side
from labctl.analysis.summary import HostSummary, Summary
from labctl.errors import Exit
from labctl.model.results import Comparison

_MAX_REASONS = 3


@dataclass(frozen=True)
class GateResult:
    """The gate's decision."""

    exit_status: Exit
    reason: str
    """One sentence, to follow `--max-cost: `."""


def check_max_cost(summary: Summary, max_cost: float) -> GateResult:
    """Judge every headline cost against `max_cost`, a fraction.

    The gate passes only if each comparison counts, was measured as the recipe asked, and is wholly within the limit.
    """
    limit = f"{max_cost * 100:g}%"
    if worst := highest_cost(_surely_above(summary, max_cost)):
        why = f", where {worst.explanation}" if worst.reason == "zero" else ""
        finding = f"a headline cost is surely above {limit}"
        if worst.tuning:
            finding = f"a profile with other tuning surely differs by more than {limit}"
        return GateResult(Exit.TOO_COSTLY, f"{finding}: {_name(worst)}{why}.")

    reasons = [reason for host in summary.hosts for reason in _reasons_not_to_pass(host, max_cost)]
    if not summary.headlines:
        reasons = ["nothing was compared"]
    if reasons:
        shown = "; ".join(list(dict.fromkeys(reasons))[:_MAX_REASONS])
        reason = f"the data can't tell whether every headline cost is within {limit}: {shown}."
        return GateResult(Exit.UNDECIDED, reason)
    return GateResult(Exit.DONE, f"every headline cost is within {limit}.")


def _surely_above(summary: Summary, max_cost: float) -> list[Comparison]:
    """Return the comparisons whose cost is above the limit by more than chance explains among all the cases."""
    with_zeros, p_values = [], {}
    for host in summary.hosts:
        for comparison in host.headlines:
            if _is_fallback(host, comparison):
                continue
            is_above = comparison.cost_low is not None and comparison.cost_low > max_cost
            if comparison.reason == "zero":
                if _one_side_did_no_work(comparison) or (is_above and has_cost_verdict(comparison)):
                    with_zeros.append(comparison)
            elif is_above and comparison.verdict != "inconclusive":
                p_values[comparison] = host.p_value(comparison, max_cost)
    holding = evidence.beyond_chance(p_values, summary.tested_cases)
    return with_zeros + [comparison for comparison in p_values if comparison in holding]


def _is_fallback(host: HostSummary, comparison: Comparison) -> bool:
    """Return True for the simulation that labctl adds by itself where it can't harden, which must fail no gate."""
    recipe = host.experiment.recipe
    was_added = all(profile["name"] != comparison.profile for profile in recipe.get("profiles", ()))
    return comparison.simulated and bool(recipe.get("fallback_delay")) and was_added


def _one_side_did_no_work(comparison: Comparison) -> bool:
    """Return True if the profile, or a baseline that is the protected side, gave zero in every round."""
    if comparison.relative == 0:
        return True
    return comparison.baseline_value == 0 and comparison.removes_protection and has_cost_verdict(comparison)


def _reasons_not_to_pass(host: HostSummary, max_cost: float) -> Iterator[str]:
    """Yield each reason why this host's results don't show that its costs are within the limit."""
    for comparison in host.headlines:
        if comparison.reason not in (None, "chance"):
            yield f"{_name(comparison)} does not count, because {comparison.explanation}"
    for profile in host.profiles:
        yield from dropped_toggles(host, profile)

    case_count = len(host.experiment.recipe.get("cases", host.attempted))
    if len(host.headlines) != case_count * (len(host.record.profiles) - 1):
        yield f"a comparison is missing on {host.name}"

    for comparison in host.headlines:
        name = _name(comparison)
        if comparison.reason not in (None, "chance"):
            continue
        measure = "loss" if comparison.tuning else "cost"
        if comparison.cost_high is None:
            yield f"the {measure} of {name} has no interval"
        elif comparison.cost_high > max_cost:
            yield f"the {measure} of {name} may be higher"
        elif _has_mixed_changes(host, comparison) and not _is_within_from_other_side(comparison, max_cost):
            yield f"{name} removes protections and makes other changes too, and the effects can't be separated"


def _has_mixed_changes(host: HostSummary, comparison: Comparison) -> bool:
    """Return True if the profile removes a protection, and also adds one or changes another setting."""
    state, baseline = host.states.get(comparison.profile), host.states.get(comparison.baseline)
    if not state or not baseline or not exposure.weaker_protections(state, baseline):
        return False
    return bool(exposure.weaker_protections(baseline, state) or exposure.changed_settings(state, baseline))


def _is_within_from_other_side(comparison: Comparison, max_cost: float) -> bool:
    """Return True if the cost would also be within the limit with the other side taken as the protected one."""
    cost_high = with_cost_side(comparison, not comparison.removes_protection).cost_high
    return cost_high is not None and cost_high <= max_cost


def _name(comparison: Comparison) -> str:
    simulated = " (simulated)" if comparison.simulated else ""
    return f"{comparison.profile}{simulated} in {comparison.case} on {comparison.host}"
