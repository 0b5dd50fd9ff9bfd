"""Running, replaying, resuming, extending and stopping experiments.

Each start makes a plan, asks the user about it, and hands that same plan to a worker process.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from labctl.analysis.repeated_testing import PRECISION_RISK
from labctl.errors import InputError
from labctl.experiment.plan.build import Plan
from labctl.experiment.worker.connection import reconnect_timeout
from labctl.history.locks import take_lock
from labctl.history.store import History
from labctl.history.writer import add_experiment, extend, reopen, set_max_changed
from labctl.hosts.login import Login
from labctl.hosts.transport import link_timeout
from labctl.model.experiment import DEFAULT_RISK, Experiment, HostRecord
from labctl.operations.callbacks import Confirm, require_confirmation
from labctl.operations.planning import (
    PreparedExperiment,
    prepare_extension,
    prepare_replay,
    prepare_resume,
    prepare_run,
)
from labctl.operations.request import ExperimentRequest
from labctl.operations.worker_process import spawn_worker
from labctl.paths import expanded


@dataclass(frozen=True)
class StartedExperiment:
    """An experiment whose worker has just been started."""

    id: int
    plan: Plan
    last_log_line: int
    """The id of the last log line from before this start. Only a resumed experiment has any."""


async def run_experiment(
    request: ExperimentRequest, login: Login, history: History, confirm: Confirm[Plan]
) -> StartedExperiment:
    """Plan a new experiment, ask the user, and start it."""
    return await _confirm_and_start(await prepare_run(request, login, history), history, confirm)


async def replay_experiment(
    id: int,
    hosts: Sequence[str],
    login: Login,
    history: History,
    confirm: Confirm[Plan],
    max_changed: int | None = None,
) -> StartedExperiment:
    """Plan a stored experiment again as a new one, ask the user, and start it. No `hosts` means the same hosts."""
    return await _confirm_and_start(await prepare_replay(id, hosts, login, history, max_changed), history, confirm)


async def resume_experiment(
    id: int, login: Login, history: History, confirm: Confirm[Plan], max_changed: int | None = None
) -> StartedExperiment:
    """Plan what is left of an unfinished experiment, ask the user, and start it."""
    return await _confirm_and_start(await prepare_resume(id, login, history, max_changed), history, confirm)


async def extend_experiment(
    id: int, rounds: int | None, login: Login, history: History, confirm: Confirm[Plan]
) -> StartedExperiment:
    """Plan further rounds of a finished experiment, ask the user, and start them. The default is as many as it has."""
    return await _confirm_and_start(await prepare_extension(id, rounds, login, history), history, confirm)


def stop_experiment(history: History, id: int) -> None:
    """Ask an experiment's worker to stop and restore its hosts. This returns without waiting for it."""
    history.request_stop(id)


def last_log_line(history: History, id: int) -> int:
    """Return the id of an experiment's latest log line, or 0 if it has none."""
    return max((line.id for line in history.log(id, last=1)), default=0)


def start(prepared: PreparedExperiment, history: History) -> int:
    """Record the experiment, start its worker, and return its id. The user must already have agreed."""
    prepared.plan.require_runnable()
    # The worker reads these two from the environment. Refuse a bad value here, where the user sees the error.
    reconnect_timeout()
    link_timeout()
    ssh_config = prepared.login.ssh_config and str(expanded(prepared.login.ssh_config).absolute())
    # Take the lock before the rows are visible, so that a running experiment never looks interrupted.
    with history.db.transaction(durable=True):
        id = prepared.resumes or add_experiment(history, _new_experiment(prepared, ssh_config))
        lock = take_lock(history.path, id)
        if prepared.extended_hosts:
            _require_not_extended_meanwhile(history, id, prepared)
            extend(history, id, prepared.extended_hosts)
        if prepared.resumes:
            reopen(history, id, [host.host for host in prepared.plan.hosts], ssh_config)
            set_max_changed(history, id, prepared.plan.recipe.max_changed)
    with history.db.translate_errors(), lock:
        spawn_worker(history.path, id, lock, prepared.login)
    return id


def _require_not_extended_meanwhile(history: History, id: int, prepared: PreparedExperiment) -> None:
    """Refuse an extension if another one ran while the user was asked, since its rounds and risk are out of date."""
    if history.experiment(id, brief=True).rounds != prepared.plan.recipe.rounds - prepared.plan.hosts[0].rounds:
        raise InputError(f"experiment {id} was extended meanwhile; look at `labctl report {id}` first")


async def _confirm_and_start(
    prepared: PreparedExperiment, history: History, confirm: Confirm[Plan]
) -> StartedExperiment:
    prepared.plan.require_runnable()
    await require_confirmation(confirm, prepared.plan)
    last_line = last_log_line(history, prepared.resumes) if prepared.resumes else 0
    return StartedExperiment(start(prepared, history), prepared.plan, last_line)


def _new_experiment(prepared: PreparedExperiment, ssh_config: str | None) -> Experiment:
    plan, recipe, now = prepared.plan, prepared.plan.recipe, time.time()
    records = [
        HostRecord(
            host.host,
            host.profiles,
            warnings=tuple(host.warnings),
            facts=host.inspection.facts.to_json(),
            plan=host.to_json(),
            preflight=host.inspection.preflight.to_json(),
            risk=DEFAULT_RISK if recipe.precision is None else PRECISION_RISK,
        )
        for host in plan.hosts
    ]
    for inspection in plan.unavailable_hosts:
        records.append(HostRecord(inspection.host, (), "failed", error=str(inspection.error), ended=now))
    return Experiment(
        name=recipe.name,
        description=recipe.description,
        hosts=tuple(records),
        baseline=plan.hosts[0].profiles[0].name,
        started=now,
        recipe=recipe.to_json(),
        seed=plan.seed,
        rounds=recipe.rounds,
        margin=recipe.margin,
        command=prepared.command,
        ssh_config=ssh_config,
    )
