"""Reading the trend of the experiments in the history."""

from dataclasses import replace
from functools import lru_cache

from labctl.analysis.machines import find_machines
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.trend import Series, find_series, recipe_names
from labctl.history.search import Filter
from labctl.history.store import History
from labctl.history.visits import visits
from labctl.operations.results import load_headline_summary, load_summary

_SUMMARIES_KEPT = 16


def load_trend(history: History, wanted: Filter) -> list[Series]:
    """Return the series of the experiments that match. A host's name stands for each machine that ever had it."""
    names = {host.casefold() for host in wanted.hosts}
    machines = [
        machine
        for machine in find_machines(visits(history))
        if not names or any(name.casefold() in names for name in machine.names)
    ]
    ids = {visit.experiment for machine in machines for visit in machine.visits}
    experiments, other_conditions = history.experiments(), replace(wanted, hosts=())
    summaries = (
        load_headline_summary(history, experiment)
        for experiment in reversed(experiments)
        if experiment.id in ids and other_conditions.accepts(experiment)
    )

    @lru_cache(maxsize=_SUMMARIES_KEPT)
    def full_summary(id: int) -> Summary:
        return load_summary(history, id)

    def load_host(id: int, host: str) -> HostSummary:
        return full_summary(id).host(host)

    return find_series(summaries, machines, recipe_names(experiments), load_host)
