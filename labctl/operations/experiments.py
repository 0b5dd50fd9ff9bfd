"""Starting a worker, for a new experiment or an unfinished one. Questions and consent come before this."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import BinaryIO

from labctl.errors import HostError, InputError, LabError
from labctl.experiment.plan.build import Plan, make_plan
from labctl.experiment.plan.inspection import HostInspection, inspect_hosts
from labctl.experiment.worker.connection import reconnect_timeout
from labctl.experiment.worker.host_check import check_host_unchanged
from labctl.history.locks import take_lock, worker_file
from labctl.history.store import History
from labctl.history.writer import add_experiment, reopen
from labctl.hosts.facts.read import Facts
from labctl.hosts.login import Login
from labctl.hosts.transport import link_timeout
from labctl.model.experiment import Experiment, HostRecord
from labctl.operations.request import ExperimentRequest
from labctl.paths import expanded
from labctl.recipe.model import Recipe
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.restore.record import is_unrestored, owner_of


@dataclass(frozen=True)
class PreparedExperiment:
    """A plan for real hosts, which have been logged in to."""

    plan: Plan
    login: Login
    command: str
    """The line that repeats the experiment."""
    resumes: int | None = None


async def prepare(request: ExperimentRequest, login: Login, history: History) -> PreparedExperiment:
    recipe = request.load()
    looks = await inspect_hosts(recipe, request.hosts, login, history)
    plan = make_plan(recipe, looks, seed=request.seed, budget_s=request.budget_s())
    settled = replace(request, seed=plan.seed)
    if request.budget:
        settled = replace(settled, budget=None, rounds=plan.recipe.rounds)
    return PreparedExperiment(plan, login, settled.command())


async def prepare_replay(id: int, hosts: Sequence[str], login: Login, history: History) -> PreparedExperiment:
    """The stored recipe and seed, on these hosts or else on the same. Scale and rate are derived afresh."""
    experiment, recipe = _stored(history, id)
    if not hosts:
        login = replace(login, ssh_config=login.ssh_config or experiment.ssh_config)
    looks = await inspect_hosts(recipe, hosts or [it.host for it in experiment.hosts], login, history)
    command = shlex.join(["labctl", "replay", str(id), *(word for host in hosts for word in ("-H", host))])
    return PreparedExperiment(
        make_plan(recipe, looks, seed=experiment.seed), login, command if hosts else experiment.command
    )


async def prepare_resume(id: int, login: Login, history: History) -> PreparedExperiment:
    """A plan of what is left, made from the hosts as they were first found."""
    experiment, recipe = _stored(history, id)
    if experiment.status == "running":
        raise InputError(f"experiment {id} is running; `labctl watch {id}` shows it")
    rounds_left = unfinished(history, experiment)
    left = {it.host: it for it in experiment.hosts if it.host in rounds_left}
    if not left:
        raise InputError(f"experiment {id} has nothing left to run; `labctl replay {id}` runs it again")
    login = replace(login, ssh_config=login.ssh_config or experiment.ssh_config)
    owners = history.host_values(id, "owner")
    looks = []
    for look in await inspect_hosts(recipe, list(left), login, history):
        # A lock in this experiment's name is its dead worker's, and is about to go.
        if (look.holder or "").startswith(tuple(owners.values())):
            look = replace(look, holder=None)
        looks.append(_as_found(look, left[look.host], owners.get(look.host)) if look.host in left else look)
    plan = make_plan(recipe, looks, seed=experiment.seed)
    hosts = tuple(replace(host, rounds=rounds_left[host.host]) for host in plan.hosts)
    return PreparedExperiment(replace(plan, hosts=hosts), login, experiment.command, id)


def unfinished(history: History, experiment: Experiment) -> dict[str, int]:
    """The hosts that a resume would take up, with their rounds left: none, where only the restore is missing."""
    done = {host: it["rounds_done"] for host, it in history.host_values(experiment.id, "rounds").items()}
    return {
        it.host: left
        for it in experiment.hosts
        if it.facts and it.status != "done"
        if (left := (experiment.rounds or 0) - done.get(it.host, 0)) or it.status != "failed" or not it.restored
    }


def start(launch: PreparedExperiment, history: History) -> int:
    """Record the experiment and hand it to a worker, which outlives this process. Gives its id."""
    launch.plan.require_runnable()
    reconnect_timeout(), link_timeout()  # a bad value is better refused here than found by the worker
    config = launch.login.ssh_config and str(expanded(launch.login.ssh_config).absolute())
    # The lock is taken before the rows can be seen, so that a running experiment never reads as interrupted.
    with history.db.transaction(durable=True):
        id = launch.resumes or add_experiment(history, _experiment(launch, config))
        lock = take_lock(history.path, id)
        if launch.resumes:
            reopen(history, id, [host.host for host in launch.plan.hosts], config)
    with history.db.translate_errors(), lock:
        _spawn(history, id, lock, launch.login)
    return id


def _stored(history: History, id: int) -> tuple[Experiment, Recipe]:
    experiment = history.experiment(id)
    if experiment.imported:
        raise InputError(f"experiment {id} was imported, so it has no recipe to run")
    return experiment, Recipe.from_json(experiment.recipe)


def _as_found(look: HostInspection, record: HostRecord, owner: str | None) -> HostInspection:
    if look.error or (is_unrestored(look.facts) and owner_of(look.facts) != owner):
        return look
    found = Facts.from_json(record.facts)
    try:
        check_host_unchanged(look.host, found, look.facts)
    except HostError as error:
        return replace(look, error=error)
    return replace(look, facts=found, preflight=Preflight.from_json(record.survey))


def _experiment(launch: PreparedExperiment, ssh_config: str | None) -> Experiment:
    plan, recipe, now = launch.plan, launch.plan.recipe, time.time()
    hosts = [
        HostRecord(
            host.host,
            host.profiles,
            warnings=tuple(host.warnings),
            facts=asdict(host.inspection.facts),
            plan=plan.host_json(host),
            survey=asdict(host.inspection.preflight),
        )
        for host in plan.hosts
    ]
    hosts += [HostRecord(look.host, (), "failed", error=str(look.error), ended=now) for look in plan.unavailable_hosts]
    return Experiment(
        name=recipe.name,
        description=recipe.description,
        hosts=tuple(hosts),
        baseline=plan.hosts[0].profiles[0].name,
        started=now,
        recipe=recipe.to_json(),
        seed=plan.seed,
        rounds=recipe.rounds,
        margin=recipe.margin,
        command=launch.command,
        ssh_config=ssh_config,
    )


def _spawn(history: History, id: int, lock: BinaryIO, login: Login) -> None:
    # -P keeps the working directory off the import path.
    command = [sys.executable, "-P", "-m", "labctl.experiment.worker", str(id), str(lock.fileno())]
    with worker_file(history.path, id, "log").open("ab") as log:
        worker = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            env={**os.environ, "LABCTL_HOME": str(history.path.parent)},
        )
    assert worker.stdin
    try:
        with worker.stdin:
            worker.stdin.write(json.dumps(login.secrets).encode())
    except BrokenPipeError as error:
        raise LabError(f"the worker did not start; see {worker_file(history.path, id, 'log')}") from error
    threading.Thread(target=worker.wait, daemon=True).start()
