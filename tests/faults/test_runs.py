"""The load fails, operators meet, and the history can't be written."""

import json
import os
import resource
import signal

from labctl import paths
from labctl.history.store import History
from labctl.hosts.login import Login
from labctl.operations import experiments, planning
from labctl.operations.request import ExperimentRequest
from tests.support.experiments import Light, assert_sound, ended, report, runs_of, worker_pid
from tests.support.processes import labctl, wait_until


def test_one_failed_run_is_left_out_and_the_rest_go_on(light):
    light.fail(3)
    result = json.loads(labctl("run", light.path, "--json").stdout)
    assert [run["status"] for run in result["runs"]] == ["ok", "ok", "failed", "ok", "ok", "ok"]
    assert (result["status"], result["comparisons"][0]["rounds"]) == ("done", 2)
    assert "it broke" in runs_of(1)[2].error


def test_fault_that_lasts_ends_the_experiment_and_leaves_its_rounds_for_a_resume(light):
    light.fail(3, 4, 5, 6)
    assert "every run of round 2 failed, twice: the command failed (7)" in labctl("run", light.path, status=1).stderr
    assert [run.status for run in runs_of(1)] == ["ok"] * 2 + ["failed"] * 4
    assert json.loads(labctl("resume", 1, "--json").stdout)["comparisons"][0]["rounds"] == 3


def test_case_that_only_ever_fails_is_given_up_and_the_other_goes_on(light):
    light.path.write_text(light.path.read_text() + '[[workloads]]\nkind = "command"\nrun = "echo no luck; false"')
    assert "command has no result under" in labctl("run", light.path, status=1).stderr
    assert sorted((run.case, run.status) for run in runs_of(1)) == [("command", "failed")] * 4 + [("light", "ok")] * 6


def test_killed_generator_gives_no_number(light):
    light.hold(2)
    id = light.start()
    os.kill(light.held(2), signal.SIGKILL)
    assert ended(id).status == "done"
    assert (runs_of(id)[1].status, runs_of(id)[1].metrics) == ("failed", {})
    assert_sound(id, light)


def test_second_operator_is_told_who_holds_the_host(light, tmp_path):
    light.hold(1)
    id = light.start()
    light.held(1)
    other = {**os.environ, "LABCTL_HOME": str(tmp_path / "other")}
    assert f"(experiment {id} of " in labctl("run", light.path, status=1, env=other).stderr
    light.release(1)
    assert ended(id).status == "done"
    assert len(runs_of(id)) == 6


async def test_two_operators_who_both_planned_first_do_not_share_the_host(light, tmp_path):
    light.hold(1)
    with History() as first, History(tmp_path / "other" / "history.db") as second:
        prepared = [
            await planning.prepare_run(ExperimentRequest(str(light.path)), Login(), history)
            for history in (first, second)
        ]
        assert experiments.start(prepared[0], first) == 1
        light.held(1)
        assert experiments.start(prepared[1], second) == 1
        assert "is in use by" in wait_until(lambda: second.experiment(1).hosts[0].error)
        assert second.runs(1) == []
    light.release(1)
    assert ended(1).status == "done"


def test_two_experiments_write_to_one_history(light, sshd):
    light.hold(1)
    first = light.start("--rounds", 8)
    light.held(1)
    second = light.start("-H", "db1", "--rounds", 8)
    light.release(1)
    assert [ended(id).status for id in (first, second)] == ["done", "done"]
    assert [report(id)["comparisons"][0]["rounds"] for id in (first, second)] == [8, 8]
    assert_sound(second, light, "db1")


def test_history_that_can_not_grow_ends_the_experiment_and_keeps_its_runs(tmp_path):
    """A limit on the worker's file size stands in for a full disk, which only root could arrange."""
    light = Light(tmp_path, rounds=50)
    light.hold(3)
    id = light.start()
    light.held(3)
    size = paths.history_file().with_name("history.db-wal").stat().st_size
    resource.prlimit(worker_pid(id), resource.RLIMIT_FSIZE, (size, size))
    light.release(3)
    assert ended(id).status in ("failed", "interrupted")
    assert [run.status for run in runs_of(id)][:2] == ["ok", "ok"]
    assert_sound(id, light)
    assert "the history" in (paths.home() / "workers" / f"{id}.log").read_text()
