"""How a profile's protections and settings differ from the baseline's."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from labctl.model.results import HostState, Run

_MITIGATION = r"(mitigations|pti|ibrs|ibpb|retpoline|spectre_v[12]|mds|retbleed)"
_UNPROTECTED_NAME = re.compile(rf"all-off|no-?{_MITIGATION}|{_MITIGATION}[=-]off")
_PROTECTED_NAMES = ("as-is", "default", "all-on")


class Exposure(NamedTuple):
    """The vulnerabilities that a profile opens, and those that it closes, against the baseline."""

    exposes: list[str]
    closes: list[str]


def exposure_between(gaps_before: Sequence[str], gaps_after: Sequence[str]) -> Exposure:
    """Return the vulnerabilities of which more is open after a change than before it, and those of which less is.

    A gap is `NAME` for a whole vulnerability, or `NAME:PART` for a part of one.
    """
    return Exposure(_further_open(gaps_after, gaps_before), _further_open(gaps_before, gaps_after))


def _further_open(gaps: Sequence[str], other_gaps: Sequence[str]) -> list[str]:
    names = [gap.partition(":")[0] for gap in gaps if gap not in other_gaps]
    return [name for name in dict.fromkeys(names) if name not in other_gaps]


def exposure(
    state: HostState | None,
    plan: Mapping[str, Any],
    baseline_state: HostState | None,
    baseline_plan: Mapping[str, Any],
) -> Exposure:
    """Return what a profile exposes and closes against the baseline, from both sides' states and plan entries.

    The gaps in the two states decide. The plan entries, which were predicted by the same rule, stand in until both
    sides have run, and for states that were stored without gaps. A plan entry describes a profile against the host as
    it was found, so it is only meaningful beside the baseline's.
    """
    if state and baseline_state and state.gaps is not None and baseline_state.gaps is not None:
        exposes, closes = exposure_between(baseline_state.gaps, state.gaps)
        return Exposure(sorted(exposes), sorted(closes))
    open_in_profile = {*plan.get("exposes", ()), *baseline_plan.get("closes", ())}
    open_in_baseline = {*baseline_plan.get("exposes", ()), *plan.get("closes", ())}
    if state and baseline_state:
        open_in_profile.update(state.exposed)
        open_in_baseline.update(baseline_state.exposed)
    return Exposure(sorted(open_in_profile - open_in_baseline), sorted(open_in_baseline - open_in_profile))


def weaker_protections(state: HostState, other: HostState) -> list[str]:
    """Return the names of the protections that are weaker in `state` than in `other`."""
    return [name for name, level in other.protections.items() if state.protections.get(name, 0) < level]


def removes_protections(state: HostState, baseline: HostState) -> bool:
    """Return True if `state` removes some of the baseline's protections and adds none, whatever else differs."""
    return bool(weaker_protections(state, baseline)) and not weaker_protections(baseline, state)


def changed_settings(state: HostState, baseline: HostState) -> dict[str, tuple[str | None, str | None]]:
    """Return the settings other than protections that differ, each with the baseline's value and then this one."""
    changed = {}
    for name in sorted({*baseline.settings, *state.settings}):
        before, after = baseline.settings.get(name), state.settings.get(name)
        if before != after:
            changed[name] = before, after
    return changed


def run_removes_protections(run: Run, baseline_run: Run) -> bool:
    """Return True if the run's profile removes protections and adds none. Runs without a state go by their names."""
    if run.state and baseline_run.state:
        return removes_protections(run.state, baseline_run.state)
    if baseline_run.profile.lower() not in _PROTECTED_NAMES:
        return False
    parts = run.profile.lower().split()
    return bool(parts) and all(_UNPROTECTED_NAME.fullmatch(part) for part in parts)
