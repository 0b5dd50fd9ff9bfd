"""Whether an experiment left a host changed, whether its results are final, and whether it can be resumed.

Everything here also works on the brief experiments of a listing.
"""

import shlex
from collections.abc import Iterable, Mapping

from labctl.model.experiment import Experiment, HostRecord


def is_unrestored(record: HostRecord) -> bool:
    """Return True if the experiment has ended on this host and left it changed or drained. Both need a restore."""
    return (not record.restored or record.drained) and record.status != "running"


def unrestored_hosts(experiment: Experiment) -> list[HostRecord]:
    """Return the hosts that the experiment left changed or drained, even while it still runs on others."""
    return [record for record in experiment.hosts if is_unrestored(record)]


def unrestored_label(*records: HostRecord) -> str:
    """Return what is wrong with these hosts: `NOT restored`, `STILL DRAINED`, both, or an empty string."""
    unrestored = [record for record in records if is_unrestored(record)]
    labels = []
    if any(not record.restored for record in unrestored):
        labels.append("NOT restored")
    if any(record.drained for record in unrestored):
        labels.append("STILL DRAINED")
    return " and ".join(labels)


def unrestored_experiments(experiments: Iterable[Experiment]) -> dict[str, Experiment]:
    """Return, for each host that some experiment left changed, the newest such experiment.

    A later experiment does not clear the warning, since it may never have reached the host. Only a restore does.
    """
    oldest_first = sorted(experiments, key=lambda experiment: experiment.id)
    return {record.host: experiment for experiment in oldest_first for record in unrestored_hosts(experiment)}


def unrestored_notice(record: HostRecord, experiment_id: int | None = None) -> str:
    """Return the warning for a host that was left changed or drained, with the command that restores it."""
    after = "" if experiment_id is None else f" after experiment {experiment_id}"
    return f"{record.host} is {unrestored_label(record)}{after}; run `labctl restore {shlex.quote(record.host)}`"


def is_unfinished(record: HostRecord) -> bool:
    """Return True if this host is still running, or was stopped or interrupted before its last round ended."""
    return record.status in ("running", "stopped", "interrupted")


def is_provisional(experiment: Experiment) -> bool:
    """Return True if the experiment is unfinished on any host, so that its results are not final."""
    return any(is_unfinished(record) for record in experiment.hosts)


def rounds_left(experiment: Experiment, rounds_done: Mapping[str, int]) -> dict[str, int]:
    """Return the hosts that `labctl resume` would take up, each with the number of rounds that it has left.

    The number is 0 where only the restore, or the record of the end, is missing. A host that could not be reached at
    the start has no profiles, and is never taken up.
    """
    if experiment.imported:
        return {}
    hosts = {}
    for record in experiment.hosts:
        if not record.profiles or record.status == "done":
            continue
        left = experiment.rounds_of(record) - rounds_done.get(record.host, 0)
        if left or record.status != "failed" or is_unrestored(record):
            hosts[record.host] = left
    return hosts


def extendable_hosts(experiment: Experiment) -> list[HostRecord]:
    """Return the hosts that `labctl extend` would add rounds on: those that are done, if no other is unfinished."""
    if experiment.imported or is_provisional(experiment):
        return []
    return [record for record in experiment.hosts if record.status == "done"]


def can_resume(experiment: Experiment, rounds_done: Mapping[str, int]) -> bool:
    """Return True if the experiment has ended and `labctl resume` has something to do."""
    return experiment.status != "running" and bool(rounds_left(experiment, rounds_done))
