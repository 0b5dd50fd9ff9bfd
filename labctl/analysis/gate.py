"""The `--max-cost` gate: from an experiment's summary to an exit status and its reason."""

from collections.abc import Iterator
from dataclasses import dataclass

from labctl.analysis import exposure
from labctl.analysis.cost import with_cost_side
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.wording import join_names
from labctl.errors import Exit
from labctl.model.results import Comparison

_SHARE_OF_ROUNDS_NEEDED = 3 / 4
"""A comparison needs more than this share of the rounds: the runs that failed may be those that the profile hurt."""
_MAX_REASONS = 3


@dataclass(frozen=True)
class GateResult:
    """The gate's decision."""

    exit_status: Exit
    reason: str
    """One sentence, to follow `--max-cost: `."""


def check_max_cost(summary: Summary, max_cost: float) -> GateResult:
    """Judge every headline cost against `max_cost`, a fraction.

    The gate passes only if each cost was measured as the recipe asked, and its whole interval is within the limit.
    """
    limit = f"{max_cost * 100:g}%"
    for host in summary.hosts:
        for comparison in host.headlines:
            above = comparison.cost_low is not None and comparison.cost_low > max_cost
            if above and not _toggles_changed_nothing(host, comparison):
                reason = f"a headline cost is surely above {limit}: {_name(host, comparison)}."
                return GateResult(Exit.TOO_COSTLY, reason)

    reasons = [reason for host in summary.hosts for reason in _reasons_not_to_pass(host, max_cost)]
    if not summary.headlines:
        reasons = ["nothing was compared"]
    if reasons:
        shown = "; ".join(list(dict.fromkeys(reasons))[:_MAX_REASONS])
        reason = f"the data can't tell whether every headline cost is within {limit}: {shown}."
        return GateResult(Exit.UNDECIDED, reason)
    return GateResult(Exit.DONE, f"every headline cost is within {limit}.")


def _reasons_not_to_pass(host: HostSummary, max_cost: float) -> Iterator[str]:
    """Yield each reason why this host's results don't show that its costs are within the limit."""
    for profile in host.profiles:
        planned = host.planned_toggles(profile)
        dropped = [f"{toggle['name']}={toggle['value']}" for toggle in planned if toggle["outcome"] == "unsupported"]
        if dropped:
            yield f"{profile} ran without {join_names(dropped)}, which {host.name} does not support"

    case_count = len(host.experiment.recipe.get("cases", host.cases))
    if len(host.headlines) != case_count * (len(host.record.profiles) - 1):
        yield f"a comparison is missing on {host.name}"

    for comparison in host.headlines:
        name = _name(host, comparison)
        if _toggles_changed_nothing(host, comparison):
            yield f"the toggles of {comparison.profile} changed nothing on {host.name}"
        elif comparison.rounds <= (host.experiment.rounds or 0) * _SHARE_OF_ROUNDS_NEEDED:
            yield f"{name} has only {comparison.rounds} of {host.experiment.rounds} rounds"
        elif comparison.cost_high is None:
            yield f"the cost of {name} has no interval"
        elif comparison.cost_high > max_cost:
            yield f"the cost of {name} may be higher"
        elif _has_mixed_changes(host, comparison) and not _is_within_from_other_side(comparison, max_cost):
            yield f"{name} removes protections and makes other changes too, and the effects can't be separated"


def _toggles_changed_nothing(host: HostSummary, comparison: Comparison) -> bool:
    """Return True if the two sides asked for different toggles and came to the same state.

    Two sides with the same toggles are a deliberate measurement of noise, and are judged like any other.
    """
    toggles = {profile.name: profile.toggles for profile in host.record.profiles}
    return comparison.same_state and toggles.get(comparison.profile) != toggles.get(comparison.baseline)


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


def _name(host: HostSummary, comparison: Comparison) -> str:
    return f"{comparison.profile} in {comparison.case} on {host.name}"
