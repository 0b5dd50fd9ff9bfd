"""An experiment with its runs and comparisons: all that a report is made from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labctl.analysis import compare, stats
from labctl.errors import InputError
from labctl.history.store import History
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import Comparison, HostState, Run
from labctl.text import suggestion


@dataclass(frozen=True)
class HostSummary:
    """One host's part of an experiment."""

    experiment: Experiment
    record: HostRecord
    baseline: str
    runs: Sequence[Run]
    comparisons: Sequence[Comparison]

    @property
    def name(self) -> str:
        return self.record.host

    @cached_property
    def counted(self) -> Mapping[str, Mapping[str, Sequence[Run]]]:
        """The runs that count, by case and then by profile, the baseline first."""
        found: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
        for run in compare.counted_runs(self.runs):
            found[run.case][run.profile].append(run)
        return {case: {name: it[name] for name in self.profiles if name in it} for case, it in found.items()}

    @cached_property
    def profiles(self) -> list[str]:
        """The baseline first."""
        planned = (it.name for it in self.record.profiles)
        return list(dict.fromkeys([self.baseline, *planned, *(run.profile for run in self.runs)]))

    @cached_property
    def headlines(self) -> list[Comparison]:
        return [it for it in self.comparisons if it.headline]

    @cached_property
    def states(self) -> Mapping[str, HostState]:
        """By profile, for those that have been seen."""
        seen = {run.profile: run.state for run in reversed(self.runs) if run.state}
        return {name: seen[name] for name in self.profiles if name in seen}

    @property
    def guest(self) -> bool:
        return self.record.facts.get("virtualisation") not in (None, "none")

    def first_run(self, case: str) -> Run:
        return next(iter(self.counted[case].values()))[0]

    def planned(self, profile: str) -> Mapping[str, Any]:
        """Its entry in the plan; empty for an import."""
        return next((it for it in self.record.plan.get("profiles", ()) if it["name"] == profile), {})

    def exposure(self, profile: str) -> tuple[list[str], list[str]]:
        """The vulnerabilities that a profile exposes, and those that it closes, against the baseline."""
        if not (state := self.states.get(profile)) or not (base := self.states.get(self.baseline)):
            return [], []
        mine, theirs = self.planned(profile), self.planned(self.baseline)
        # The plan also knows of what opens or closes only in part, as with sibling threads.
        open_here = {*state.exposed, *mine.get("exposes", ()), *theirs.get("closes", ())}
        open_there = {*base.exposed, *theirs.get("exposes", ()), *mine.get("closes", ())}
        return sorted(open_here - open_there), sorted(open_there - open_here)

    def values(self, case: str, profile: str, metric: str) -> list[float]:
        return [run.metrics[metric].value for run in self.counted[case].get(profile, ()) if metric in run.metrics]

    def by_round(self, case: str, profile: str, metric: str) -> dict[int, float]:
        rounds: dict[int, list[float]] = defaultdict(list)
        for run in self.counted[case].get(profile, ()):
            if run.round is not None and metric in run.metrics:
                rounds[run.round].append(run.metrics[metric].value)
        return {round: stats.mean(values) for round, values in rounds.items()}


@dataclass(frozen=True)
class Summary:
    experiment: Experiment
    baseline: str
    runs: Sequence[Run]
    """Without any that is still being measured."""
    comparisons: Sequence[Comparison]

    @property
    def provisional(self) -> bool:
        return any(host.status in ("running", "stopped", "interrupted") for host in self.experiment.hosts)

    @cached_property
    def hosts(self) -> list[HostSummary]:
        return [
            HostSummary(
                self.experiment,
                record,
                self.baseline,
                [run for run in self.runs if run.host == record.host],
                [it for it in self.comparisons if it.host == record.host],
            )
            for record in self.experiment.hosts
        ]


def load_summary(history: History, id: int, baseline: str | None = None) -> Summary:
    """`baseline` is a profile to compare against in place of the experiment's own."""
    experiment = history.experiment(id)
    return summarise(experiment, history.runs(id), baseline)


def summarise(experiment: Experiment, runs: Sequence[Run], baseline: str | None = None) -> Summary:
    names = experiment.profile_names
    if baseline is None:
        baseline = experiment.baseline
    elif baseline not in names:
        raise InputError(f"experiment {experiment.id} has no profile {baseline!r}; {suggestion(baseline, names)}")
    runs = finished_runs(experiment, runs)
    found = compare.compare(runs, baseline, margin=experiment.margin, order=names)
    places = {it.host: place for place, it in enumerate(experiment.hosts)}
    return Summary(experiment, baseline, runs, sorted(found, key=lambda it: places[it.host]))


def finished_runs(experiment: Experiment, runs: Sequence[Run]) -> list[Run]:
    """All but those being measured, which the history holds as failed until they end."""
    running = {host.host for host in experiment.hosts if host.status == "running"}
    latest = {run.host: run for run in runs if run.host in running}
    live = {run.id for run in latest.values() if run.status == "failed" and run.ended is None}
    return [run for run in runs if run.id not in live]
