"""The headline results of many hosts, gathered by CPU model. Runs of different hosts are never pooled."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labctl.analysis import wording
from labctl.analysis.summary import HostSummary
from labctl.analysis.sweeps import workload_name
from labctl.model.results import Comparison

_MAX_PARTS = 4
"""With more cases than this, they are gathered by workload, and with more workloads, all together."""


@dataclass(frozen=True)
class SharedResult:
    """One profile's results on the hosts of one CPU model."""

    cases: str
    """A case, a workload, or a count of cases."""
    comparisons: Sequence[Comparison]
    """All are of one kind: tuning or not, and simulated or not."""

    @property
    def counted(self) -> list[Comparison]:
        """The comparisons that may enter a median. Leaving out those that chance explains would bias it."""
        return [
            comparison
            for comparison in self.comparisons
            if comparison.reason in (None, "chance") and comparison.cost is not None and not comparison.same_state
        ]


def hosts_by_model(hosts: Sequence[HostSummary]) -> dict[str | None, list[HostSummary]]:
    """Return the hosts that have a comparison, by CPU model, the most common first. None is an unknown model."""
    by_model: dict[str | None, list[HostSummary]] = defaultdict(list)
    for host in hosts:
        if host.headlines:
            by_model[host.facts.model].append(host)
    return dict(sorted(by_model.items(), key=lambda item: -len(item[1])))


def shared_results(hosts: Sequence[HostSummary]) -> list[SharedResult]:
    """Return these hosts' headline comparisons, gathered by profile and by case."""
    label = _case_labeller({case for host in hosts for case in host.cases})
    gathered: dict[tuple[str, str, bool, bool], list[Comparison]] = defaultdict(list)
    for host in hosts:
        for comparison in host.headlines:
            cases = label(host, comparison.case)
            gathered[cases, comparison.profile, comparison.tuning, comparison.simulated].append(comparison)
    return [SharedResult(cases, comparisons) for (cases, *_), comparisons in gathered.items()]


def _case_labeller(cases: set[str]) -> Callable[[HostSummary, str], str]:
    if len(cases) <= _MAX_PARTS:
        return lambda host, case: wording.case_title(host.first_run(case))
    if len(set(map(workload_name, cases))) <= _MAX_PARTS:
        return lambda host, case: workload_name(case) + wording.engine_suffix(host.first_run(case))
    return lambda host, case: f"all {len(cases):,} cases"
