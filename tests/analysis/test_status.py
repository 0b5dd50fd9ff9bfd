import pytest

from labctl.analysis import status
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import Profile

PROFILES = (Profile("as-is"), Profile("all-off"))


def experiment(id, *hosts, **fields):
    return Experiment("cost", hosts, "as-is", 0, rounds=4, id=id, **fields)


def test_a_later_experiment_that_never_reached_a_host_does_not_clear_its_warning():
    first = experiment(1, HostRecord("db1", PROFILES, "failed", restored=False))
    second = experiment(2, HostRecord("db1", (), "failed", error="unreachable"), HostRecord("db2", PROFILES, "done"))
    assert status.unrestored_experiments([second, first]) == {"db1": first}


def test_the_newest_experiment_that_left_a_host_changed_is_named():
    older, newer = (experiment(id, HostRecord("db1", PROFILES, "interrupted", restored=False)) for id in (1, 2))
    assert status.unrestored_experiments([newer, older]) == {"db1": newer}


def test_a_host_is_unrestored_once_it_has_ended_even_while_others_run():
    ended = HostRecord("db1", PROFILES, "failed", restored=False)
    running = HostRecord("db2", PROFILES, "running", restored=False)
    assert status.unrestored_hosts(experiment(1, ended, running)) == [ended]


def test_the_notice_gives_a_command_that_can_be_copied():
    db1, ipv6 = (HostRecord(name, PROFILES, "failed", restored=False) for name in ("db1", "[::1]:22"))
    assert status.unrestored_notice(db1) == "db1 is NOT restored; run `labctl restore db1`"
    assert status.unrestored_notice(ipv6, 3).endswith("after experiment 3; run `labctl restore '[::1]:22'`")


@pytest.mark.parametrize(
    ("state", "provisional"),
    [("running", True), ("stopped", True), ("interrupted", True), ("failed", False), ("done", False)],
)
def test_results_are_provisional_until_every_host_has_ended_by_itself(state, provisional):
    hosts = HostRecord("db1", PROFILES, "done"), HostRecord("db2", PROFILES, state)
    assert status.is_provisional(experiment(1, *hosts)) == provisional


@pytest.mark.parametrize(
    ("record", "rounds_done", "left"),
    [
        (HostRecord("db1", PROFILES, "stopped"), 1, {"db1": 3}),
        (HostRecord("db1", PROFILES, "failed"), 1, {"db1": 3}),
        (HostRecord("db1", PROFILES, "interrupted"), 4, {"db1": 0}),
        (HostRecord("db1", PROFILES, "failed", restored=False), 4, {"db1": 0}),
        (HostRecord("db1", PROFILES, "failed"), 4, {}),
        (HostRecord("db1", PROFILES, "done"), 4, {}),
        (HostRecord("db1", (), "failed"), 0, {}),
    ],
)
def test_what_a_resume_takes_up(record, rounds_done, left):
    assert status.rounds_left(experiment(1, record), {"db1": rounds_done}) == left
    assert status.can_resume(experiment(1, record), {"db1": rounds_done}) == bool(left)


def test_running_and_imported_experiments_cannot_be_resumed():
    assert not status.can_resume(experiment(1, HostRecord("db1", PROFILES, "running")), {})
    assert not status.can_resume(experiment(1, HostRecord("db1", PROFILES, "stopped"), imported=True), {})
