"""A host that an experiment left changed is reported as not restored until that same machine is restored."""

import json

import pytest

from labctl.history.locks import take_lock
from labctl.history.store import History
from tests.reports.examples import BASE, FACTS, runs, store
from tests.support.experiments import Light
from tests.support.processes import labctl
from tests.support.sshd import free_port


def leave_changed(host, facts=FACTS):
    """Store an experiment that left this host changed."""
    with History() as history:
        store(history, runs({"as-is": BASE}, host=host), host={"status": "failed", "restored": False, "facts": facts})


def marked_in_history():
    """Return the ids of the experiments that `labctl history` marks as not restored."""
    return [int(line.split()[0]) for line in labctl("history").stdout.splitlines() if "NOT RESTORED" in line]


def test_restoring_another_machine_of_the_same_name_keeps_the_mark():
    leave_changed("local", FACTS | {"machine_id": "0123456789abcdef" * 2})
    done = labctl("restore", "local")
    assert done.stdout == "local: nothing to restore\n"
    assert "warning: experiment 1 left a different machine named local changed" in done.stderr
    assert marked_in_history() == [1]


def test_restoring_the_same_machine_under_another_name_clears_the_mark(sshd):
    (facts,) = json.loads(labctl("inspect", "--json").stdout)["hosts"]
    if not facts["machine_id"]:
        pytest.skip("this machine has no machine id")
    leave_changed("local", facts)
    assert marked_in_history() == [1]
    assert labctl("restore", "db1").stderr == ""
    assert marked_in_history() == []


def test_the_warning_outlasts_a_later_experiment_that_could_not_reach_the_host(tmp_path):
    unreachable = f"127.0.0.1:{free_port()}"
    notice = f"{unreachable} is NOT restored after experiment 1; run `labctl restore {unreachable}`"
    leave_changed(unreachable)
    assert notice in labctl("run", Light(tmp_path, rounds=1).path, "-H", "local", "-H", unreachable, status=1).stderr
    assert notice in labctl("inspect", unreachable, status=1).stderr
    assert marked_in_history() == [1]


def test_a_host_is_marked_while_the_experiment_still_runs_on_another():
    with History() as history:
        store(history, runs({"as-is": BASE}, host="db1") + runs({"as-is": BASE}, host="db2"), host={"restored": False})
        history.db.execute("UPDATE hosts SET status = 'running'")
        with take_lock(history.path, 1):
            assert marked_in_history() == []
            history.db.execute("UPDATE hosts SET status = 'failed' WHERE host = 'db1'")
            assert marked_in_history() == [1]


def test_stop_exits_4_for_a_host_that_is_not_restored():
    leave_changed("db1")
    assert "db1 is NOT restored; run `labctl restore db1`" in labctl("stop", 1, status=4).stderr
