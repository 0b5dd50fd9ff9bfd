"""Two experiments against each other: did performance change, did the cost change, and what else did?"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from labctl.analysis import compare, stats
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.wording import join_names
from labctl.errors import InputError
from labctl.model.results import Comparison
from labctl.units import format_size

CostVerdict = Literal["higher", "lower", "unchanged", "inconclusive"]

_FACTS = (
    *("model", "arch", "cpus", "sockets", "cores", "microcode", "firmware", "virtualisation", "container", "os"),
    *("kernel", "cmdline", "smt", "governor", "turbo", "thp", "hugepages"),
)


@dataclass(frozen=True)
class CostChange:
    before: Comparison
    after: Comparison
    change: float
    """The later cost less the earlier."""
    low: float | None
    high: float | None
    verdict: CostVerdict


@dataclass(frozen=True)
class Difference:
    what: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class HostDiff:
    before: HostSummary
    after: HostSummary
    performance: list[Comparison]
    """Of each case and profile: the later runs against the earlier."""
    costs: list[CostChange]
    differences: list[Difference]


@dataclass(frozen=True)
class ExperimentDiff:
    before: Summary
    after: Summary
    hosts: list[HostDiff]


def diff_experiments(before: Summary, after: Summary) -> ExperimentDiff:
    ids = f"experiments {before.experiment.id} and {after.experiment.id}"
    if before.experiment.id == after.experiment.id:
        raise InputError(f"both are experiment {after.experiment.id}; give two different ones")
    pairs = [(a, b) for a in before.hosts for b in after.hosts if a.name == b.name]
    if not pairs and 1 in (len(before.hosts), len(after.hosts)):
        pairs = [(a, b) for a in before.hosts for b in after.hosts]
    if not pairs:
        raise InputError(f"{ids} have no host in common; `labctl report` puts them side by side")
    hosts = [HostDiff(a, b, [*_performance(a, b)], [*_costs(a, b)], _differences(a, b)) for a, b in pairs]
    if not any(it.performance for it in hosts):
        has = [join_names(sorted({run.case for run in it.runs}), 4) or "no run" for it in (before, after)]
        raise InputError(
            f"{ids} share no case, profile and metric (one has {has[0]}; the other has {has[1]}); "
            "`labctl report` puts them side by side"
        )
    return ExperimentDiff(before, after, hosts)


def _performance(before: HostSummary, after: HostSummary) -> Iterator[Comparison]:
    for case, profiles in before.counted.items():
        shared = [name for name in profiles if name in after.counted.get(case, ())]
        for name in shared:
            if it := compare.compare_sides(
                profiles[name],
                after.counted[case][name],
                before.first_run(case).headline,
                alpha=stats.ALPHA / len(shared),
                margin=after.experiment.margin,
                interleaved=False,
            ):
                yield it


def _costs(before: HostSummary, after: HostSummary) -> Iterator[CostChange]:
    def keyed(host: HostSummary) -> dict[tuple[str, ...], Comparison]:
        return {(it.case, it.metric, it.baseline, it.profile): it for it in host.headlines if it.cost is not None}

    earlier, later = keyed(before), keyed(after)
    shared = [key for key in earlier if key in later]
    for key in shared:
        alpha = stats.ALPHA / sum(it[0] == key[0] for it in shared)
        # Where a profile took nothing away in one of the two, it must still be seen from the same side in both.
        removes = earlier[key].removes_protection or later[key].removes_protection
        first, second = _kept(before, earlier[key], removes), _kept(after, later[key], removes)
        cost_before, cost_after = -math.expm1(first.mean), -math.expm1(second.mean)
        # The slope of 1 - exp(x) carries each side's error over from the logarithm to the cost.
        change = _scaled(second, cost_after) - _scaled(first, cost_before)
        low, high = change.interval(alpha) or (None, None)
        verdict = _cost_verdict(low, high, after.experiment.margin)
        pair = (_seen_from(it, removes) for it in (earlier[key], later[key]))
        yield CostChange(next(pair), next(pair), change.mean, low, high, verdict)


def _kept(host: HostSummary, it: Comparison, removes: bool) -> stats.Estimate:
    """The logarithm of the share of performance that is left under the protection."""
    if it.paired:
        base, side = (host.by_round(it.case, name, it.metric) for name in (it.baseline, it.profile))
        gain = stats.estimate([math.log(side[round] / base[round]) for round in side if round in base])
    else:
        logs = ([*map(math.log, host.values(it.case, name, it.metric))] for name in (it.profile, it.baseline))
        gain = stats.estimate(next(logs)) - stats.estimate(next(logs))
    return gain if (it.better == "higher") != removes else -gain


def _scaled(kept: stats.Estimate, cost: float) -> stats.Estimate:
    return stats.Estimate(cost, None if kept.error is None else kept.error * (1 - cost), kept.freedom)


def _seen_from(it: Comparison, removes: bool) -> Comparison:
    if it.removes_protection == removes:
        return it
    cost, low, high = (value and 1 - 1 / value for value in (it.relative, it.low, it.high))
    return replace(it, removes_protection=removes, cost=cost, cost_low=low, cost_high=high)


def _cost_verdict(low: float | None, high: float | None, margin: float) -> CostVerdict:
    if low is None or high is None:
        return "inconclusive"
    if -margin <= low and high <= margin:
        return "unchanged"
    return "higher" if low > 0 else "lower" if high < 0 else "inconclusive"


def _differences(before: HostSummary, after: HostSummary) -> list[Difference]:
    """What only one of the two knows, as an import doesn't, is no difference."""
    found = []
    for first, second in zip(_described(before, after), _described(after, before), strict=True):
        names = dict.fromkeys([*first, *second]) if first and second else {}
        found += [Difference(it, first.get(it), second.get(it)) for it in names if first.get(it) != second.get(it)]
    return found


def _described(host: HostSummary, other: HostSummary) -> list[Mapping[str, str]]:
    facts = host.record.facts
    machine = {name: str(facts[name]) for name in _FACTS if None not in (facts.get(name), other.record.facts.get(name))}
    memory = {"memory": format_size(facts["memory_bytes"])} if facts.get("memory_bytes") else {}
    own_flags = sorted({*facts.get("flags", ())} - {*other.record.facts.get("flags", ())})
    flags = {"flags that the other lacks": " ".join(own_flags) or "none"} if facts.get("flags") else {}
    vulnerabilities = {name: it["text"] for name, it in facts.get("vulnerabilities", {}).items()}
    toggles = {
        f"toggles of {profile}": " ".join(f"{name}={value}" for name, value in sorted(state.toggles.items())) or "none"
        for profile, state in host.states.items()
        if profile in other.states
    }
    firsts = [host.first_run(case) for case in host.counted if case in other.counted]
    params = {
        f"{name} ({run.case})": str(value)
        for run in firsts
        for name, value in run.params.items()
        if value not in (None, "") and name != "data_free_bytes"
    }
    identities = {f"{name} ({run.case})": text for run in firsts for name, text in run.identity.items()}
    return [machine, memory, flags, vulnerabilities, toggles, params, identities]
