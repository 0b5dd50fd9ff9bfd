"""An import holds the write lock only at its end, and is stored whole or not at all."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from labctl.errors import HistoryError, InputError
from labctl.history import bulk
from labctl.history.store import History

SMALL = "profile,metric,value\na,tps,1"
LARGE = "profile,round,metric,value\n" + "".join(f"a,{round},tps,{round}\n" for round in range(1, 2501))


def counts(history):
    tables = ("experiments", "hosts", "runs", "metrics")
    return [history.db.rows(f"SELECT count(*) AS n FROM {table}")[0]["n"] for table in tables]


def during_import(monkeypatch, action):
    """Call `action` when most of LARGE has been written."""
    add_run = bulk.BulkWriter.add_run

    def add_run_and_act(self, experiment, run, *rest):
        add_run(self, experiment, run, *rest)
        if run.round == 2400:
            action()

    monkeypatch.setattr(bulk.BulkWriter, "add_run", add_run_and_act)


def test_others_can_write_during_an_import_and_see_none_of_it(imported, monkeypatch):
    imported(SMALL)
    seen = []

    def write():
        with History() as other, other.db.without_waiting():
            other.set_note(1, "written meanwhile")
            seen.append(counts(other))

    during_import(monkeypatch, write)
    summary = imported(LARGE)
    assert seen == [[1, 1, 1, 1]]
    assert [run.metrics["tps"].value for run in summary.runs] == list(range(1, 2501))


def test_an_experiment_that_is_deleted_or_changed_meanwhile_is_not_added_to(imported, monkeypatch):
    imported(SMALL)
    during_import(monkeypatch, lambda: imported.history.set_note(1, "keep this"))
    with pytest.raises(InputError, match="was changed during the import"):
        imported(LARGE, into=1)
    assert (counts(imported.history), imported.history.experiment(1).note) == ([1, 1, 1, 1], "keep this")


def test_a_full_disk_leaves_nothing_and_ids_are_not_used_again(imported):
    history = imported.history
    history.delete(imported(SMALL).experiment.id)
    history.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(HistoryError, match="free some space"):
        imported(LARGE)
    assert counts(history) == [0, 0, 0, 0]
    history.db.execute("PRAGMA max_page_count = 100000")
    summary = imported(SMALL)
    assert (summary.experiment.id, summary.runs[0].id) == (2, 2)


KILLED_BEFORE_THE_METRICS = """
import os, pathlib, sys
from labctl.history.store import History
from labctl.importers.records import ImportOptions
from labctl.importers.store import import_results
history = History()
history.db._connection.set_trace_callback(lambda sql: "INTO main.metrics" in sql and os.kill(os.getpid(), 9))
import_results(history, [pathlib.Path(sys.argv[1])], ImportOptions())
"""


def test_a_kill_leaves_nothing(imported, tmp_path):
    imported(SMALL)
    (tmp_path / "large.csv").write_text(LARGE)
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_THE_METRICS, tmp_path / "large.csv"]).returncode == -9
    assert counts(imported.history) == [1, 1, 1, 1]
    with closing(sqlite3.connect(imported.history.path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
