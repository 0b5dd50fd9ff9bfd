"""Whether an experiment left a host changed, whether its results are final, and whether it can be resumed.

Everything here also works on the brief experiments of a listing.
"""

import shlex
from collections.abc import Iterable, Mapping

from labctl.model.experiment import Experiment, HostRecord


def is_unrestored(record: HostRecord) -> bool:
    """Return True if the experiment has ended on this host and left it changed."""
    return not record.restored and record.status != "running"


def unrestored_hosts(experiment: Experiment) -> list[str]:
    """Return the names of the hosts that the experiment left changed, even while it still runs on others."""
    return [record.host for record in experiment.hosts if is_unrestored(record)]


def unrestored_experiments(experiments: Iterable[Experiment]) -> dict[str, Experiment]:
    """Return, for each host that some experiment left changed, the newest such experiment.

    A later experiment does not clear the warning, since it may never have reached the host. Only a restore does.
    """
    oldest_first = sorted(experiments, key=lambda experiment: experiment.id)
    return {host: experiment for experiment in oldest_first for host in unrestored_hosts(experiment)}


def unrestored_notice(host: str, experiment_id: int | None = None) -> str:
    """Return the warning for a host that is not restored, with the command that restores it."""
    after = "" if experiment_id is None else f" after experiment {experiment_id}"
    return f"{host} is NOT restored{after}; run `labctl restore {shlex.quote(host)}`"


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
        left = (experiment.rounds or 0) - rounds_done.get(record.host, 0)
        if left or record.status != "failed" or not record.restored:
            hosts[record.host] = left
    return hosts


def can_resume(experiment: Experiment, rounds_done: Mapping[str, int]) -> bool:
    """Return True if the experiment has ended and `labctl resume` has something to do."""
    return experiment.status != "running" and bool(rounds_left(experiment, rounds_done))
