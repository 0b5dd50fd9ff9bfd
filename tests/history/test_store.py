import contextlib
import sqlite3
import subprocess
import sys
from dataclasses import replace

import pytest

from labctl import paths
from labctl.errors import HistoryError, InputError
from labctl.history.locks import take_lock
from labctl.history.store import History
from labctl.history.writer import Recorder, RestoredMarks, add_experiment, mark_restored
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.facts import Facts
from labctl.model.results import CoreSample, HostState, Metric, Profile, Run, Sample

HOSTILE = "x'); DROP TABLE runs; --\x1b[2J"
MACHINE = Facts(machine_id="a" * 32, hostname="db1")
RUN = Run(
    "h", HOSTILE, HOSTILE, 1,
    metrics={"tps": Metric(5, "higher"), "latency_us": Metric(2, "lower")},
    headline="tps", warnings=(HOSTILE,), params={"clients": 4}, state=HostState({"pti": "off"}, exposed=("meltdown",)),
    started=1, ended=2,
)  # fmt: skip


@pytest.fixture
def history():
    with History() as opened:
        yield opened


def added(history, host="h", facts=None):
    """Add an experiment with one host, and return its id and its recorder."""
    record = HostRecord(host, (Profile("as-is"),), facts=facts.to_json() if facts else {})
    id = add_experiment(history, Experiment("r", (record,), "as-is", 1.0))
    return id, Recorder(history, id, host)


def unrestored(history, host, facts):
    """Add an experiment that ended with its host not restored, and return its id."""
    id, recorder = added(history, host, facts)
    recorder.end("failed", "the link was lost", restored=False)
    return id


def unrestored_ids(history, host):
    return [experiment.id for experiment in history.unrestored_experiments(host)]


def test_run_comes_back_as_it_went_in(history):
    id, recorder = added(history)
    live = recorder.add_run(replace(RUN, status="failed", metrics={}, ended=None))
    recorder.add_run(replace(RUN, id=live), "raw")
    assert history.runs(id) == [replace(RUN, id=live)]
    assert list(history.runs(id)[0].metrics) == ["tps", "latency_us"]
    assert history.output(live) == "raw"


def test_cores_with_gaps_in_their_numbers(history):
    id, recorder = added(history)
    sample = CoreSample(5.0, (0, 1, 2, 7, 9), *(bytes(range(first, first + 5)) for first in range(5)), 12.5)
    recorder.add_cores("h", None, sample)
    assert history.cores(id, "h") == [sample]


def test_curve_is_bounded_and_keeps_the_warm_up_apart(history):
    _, recorder = added(history)
    run = recorder.add_run(RUN)
    recorder.add_samples(run, [Sample(second, second <= 15, 1 if second <= 15 else 9) for second in range(1, 1001)])
    curve = history.curve(run, 50)
    assert len(curve) <= 52
    assert {(sample.warmup, sample.rate) for sample in curve} == {(True, 1), (False, 9)}


def test_running_with_a_free_lock_reads_as_interrupted(history):
    id, _ = added(history)
    with take_lock(history.path, id):
        assert [experiment.id for experiment in history.running()] == [id]
        with pytest.raises(InputError, match="is running"):
            history.delete(id)
    assert (history.experiment(id).status, history.running()) == ("interrupted", [])


def test_restore_by_hand_clears_only_experiments_that_have_ended(history):
    (past, first), (live, second) = added(history), added(history)
    for recorder in (first, second):
        recorder.set_restored(False)
    with take_lock(history.path, live):
        mark_restored(history, "h", Facts())
    assert [history.experiment(id).hosts[0].restored for id in (past, live)] == [True, False]


def test_restoring_another_machine_by_the_same_name_keeps_the_mark(history):
    id = unrestored(history, "db1", MACHINE)
    for other in (replace(MACHINE, machine_id="b" * 32), replace(MACHINE, machine_id=None)):
        assert mark_restored(history, "db1", other) == RestoredMarks(cleared=(), left_marked=(id,))
        assert unrestored_ids(history, "db1") == [id]
    assert mark_restored(history, "db1", MACHINE) == RestoredMarks(cleared=(id,), left_marked=())
    assert unrestored_ids(history, "db1") == []


def test_restoring_by_another_alias_clears_the_mark_but_not_a_clones(history):
    same = unrestored(history, "db1", MACHINE)
    clone = unrestored(history, "db2", replace(MACHINE, hostname="clone"))
    assert mark_restored(history, "10.0.0.1", MACHINE) == RestoredMarks(cleared=(same,), left_marked=())
    assert (unrestored_ids(history, "db1"), unrestored_ids(history, "db2")) == ([], [clone])


def test_host_without_a_machine_id_is_matched_by_name(history):
    first, second = unrestored(history, "db1", Facts()), unrestored(history, "db2", Facts())
    assert mark_restored(history, "db1", Facts()) == RestoredMarks(cleared=(first,), left_marked=())
    assert unrestored_ids(history, "db2") == [second]


def test_later_experiment_does_not_hide_an_unrestored_host(history):
    id = unrestored(history, "db1", MACHINE)
    added(history, "db1")[1].end("failed", "unreachable", restored=True)
    assert unrestored_ids(history, "db1") == [id]


def test_reading_does_not_import_sqlite_utils(history):
    added(history)
    code = "import sys, labctl.history.store as s; s.History().experiments(); print('sqlite_utils' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_delete_takes_all_its_rows_and_its_number_is_not_used_again(history):
    id, recorder = added(history)
    recorder.add_samples(recorder.add_run(RUN, "raw"), [Sample(1, False, 1)])
    history.delete(id)
    for table in ("hosts", "runs", "metrics", "samples", "states"):
        assert history.db.rows(f"SELECT * FROM {table}") == []
    assert added(history)[0] == id + 1


def test_failed_transaction_leaves_nothing(history):
    with pytest.raises(KeyError), history.db.transaction():
        added(history)[1].add_run(RUN)
        raise KeyError
    assert history.experiments() == []


def test_full_disk_is_named(history):
    _, recorder = added(history)
    history.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(HistoryError, match="free some space"):
        recorder.add_run(RUN, "x" * 100_000)


@pytest.mark.parametrize("name", ["last", "7", "seven", "9" * 30])
def test_experiment_that_is_not_there(history, name):
    with pytest.raises(InputError):
        history.find(name)


def newer(path):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES ('labctl', 'format_99', '')"
        )


def foreign(path):
    path.unlink()
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE mine (a)")


def overwritten(path):
    data = path.read_bytes()
    path.write_bytes(data[:-20_000] + b"\xff" * 8192 + data[-20_000 + 8192 :])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "newer labctl"),
        (foreign, "not a labctl history"),
        (lambda path: path.write_text("not a database " * 100), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:30_000]), "damaged"),
        (overwritten, "damaged"),
    ],
)
def test_newer_or_damaged_history_is_refused_and_untouched(damage, message):
    with History() as history:
        added(history)[1].add_run(RUN, "x" * 50_000)
    damage(paths.history_file())
    before = paths.history_file().read_bytes()
    with pytest.raises(HistoryError, match=message), History() as history:
        added(history)
    assert paths.history_file().read_bytes() == before
