"""The worker, its starter and its terminal die or sleep."""

import json
import os
import random
import signal
import subprocess
import time

import pytest

from labctl.experiment.plan.schedule import profile_order
from labctl.history.store import History
from tests.support.experiments import Light, assert_sound, ended, kill_worker, report, runs_of, worker_pid
from tests.support.processes import LABCTL, labctl, wait_until


def attempts(id):
    return [(run.round, run.attempt, run.status) for run in runs_of(id)]


def test_killed_worker_reads_as_interrupted_and_resume_repeats_its_round(light):
    light.hold(4)
    id = light.start("--seed", 5)
    light.held(4)
    kill_worker(id)
    assert "interrupted" in labctl("history").stdout
    assert report(id)["comparisons"][0]["rounds"] == 1
    assert_sound(id, light)

    result = json.loads(labctl("resume", id, "--json").stdout)
    assert (result["id"], result["status"], result["comparisons"][0]["rounds"]) == (id, "done", 3)
    assert (
        attempts(id)
        == [(1, 1, "ok")] * 2 + [(2, 1, "superseded"), (2, 1, "failed")] + [(2, 2, "ok")] * 2 + [(3, 1, "ok")] * 2
    )
    planned = [profile for round in (1, 2, 2, 3) for profile in profile_order(["as-is", "again"], round, 5)]
    assert [run.profile for run in runs_of(id)] == planned
    assert "nothing left to run" in labctl("resume", id, status=2).stderr


def test_superseded_result_does_not_count_when_its_profile_then_fails(tmp_path):
    light = Light(tmp_path, rounds=1)
    light.hold(2)
    id = light.start()
    light.held(2)
    labctl("stop", id)
    light.fail(3)
    stderr = labctl("resume", id, status=1).stderr
    assert f"light has no result under {runs_of(id)[0].profile}: the command failed (7)" in stderr
    assert [run.status for run in runs_of(id)] == ["superseded", "failed", "failed", "ok"]
    assert report(id)["status"] == "failed"


@pytest.mark.parametrize("seed", [1, 2])
def test_worker_killed_at_random_moments_loses_no_finished_run(tmp_path, seed):
    light, random_source = Light(tmp_path, rounds=8, seconds=0.1), random.Random(seed)
    id, finished = light.start(), set()
    for _ in range(4):
        time.sleep(random_source.uniform(0, 1.6))
        kill_worker(id)
        stored = {run.id for run in runs_of(id) if run.metrics}
        assert stored >= finished
        finished = stored
        labctl("resume", id, "--detach", status=None)
    assert ended(id).status == "done"
    assert report(id)["comparisons"][0]["rounds"] == 8
    assert_sound(id, light)


def test_resume_refuses_a_host_that_is_no_longer_the_same(light):
    light.hold(2)
    id = light.start()
    light.held(2)
    kill_worker(id)
    with History() as history:
        history.db.execute("UPDATE hosts SET facts = json_set(facts, '$.kernel', '4.4.0-older')")
    assert "kernel was 4.4.0-older" in labctl("resume", id, status=1).stderr
    assert len(runs_of(id)) == 2


def test_suspended_worker_repeats_the_round_whose_jobs_timed_out(light, monkeypatch):
    monkeypatch.setenv("LABCTL_LINK_TIMEOUT", "5s")
    light.hold(2)
    id = light.start()
    shell, worker = light.held(2), worker_pid(id)
    os.kill(worker, signal.SIGSTOP)
    wait_until(lambda: not os.path.exists(f"/proc/{shell}/cwd"))
    assert report(id)["status"] == "running"
    os.kill(worker, signal.SIGCONT)
    assert ended(id).status == "done"
    assert attempts(id)[:2] == [(1, 1, "superseded"), (1, 1, "failed")]
    assert report(id)["comparisons"][0]["rounds"] == 3
    assert_sound(id, light)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_worker_outlives_its_terminal(light, number):
    light.hold(2)
    starter = subprocess.Popen([*LABCTL, "run", light.path], stderr=subprocess.DEVNULL, start_new_session=True)
    light.held(2)
    os.killpg(starter.pid, number)
    starter.wait()
    light.release(2)
    assert ended(1).status == "done"
    assert attempts(1) == [(round, 1, "ok") for round in (1, 1, 2, 2, 3, 3)]


def started_and_followed(light):
    light.hold(3)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    starter = subprocess.Popen([*LABCTL, "run", light.path, "--json"], **pipes)
    next(line for line in starter.stderr if "round 1/3" in line)
    light.held(3)
    return starter


def test_ctrl_c_stops_it_and_keeps_the_finished_runs(light):
    starter = started_and_followed(light)
    starter.send_signal(signal.SIGINT)
    output, _ = starter.communicate()
    assert (starter.returncode, json.loads(output)["status"]) == (130, "stopped")
    assert attempts(1) == [(1, 1, "ok"), (1, 1, "ok"), (2, 1, "failed")]
    assert_sound(1, light)


def test_second_ctrl_c_only_ends_the_waiting(light):
    starter = started_and_followed(light)
    worker = worker_pid(1)
    os.kill(worker, signal.SIGSTOP)
    starter.send_signal(signal.SIGINT)
    next(line for line in starter.stderr if "Stopping" in line)
    starter.send_signal(signal.SIGINT)
    assert "by itself" in starter.communicate()[1]
    assert starter.returncode == 130
    os.kill(worker, signal.SIGCONT)
    assert ended(1).status == "stopped"
    assert_sound(1, light)


def test_stop_from_another_terminal_waits_and_resume_finishes(light):
    light.hold(1)
    id = light.start()
    light.held(1)
    assert "running" in labctl("resume", id, status=2).stderr
    assert "is stopped" in labctl("stop", "last").stderr
    assert_sound(id, light)
    labctl("resume", id)
    assert report(id)["status"] == "done"
