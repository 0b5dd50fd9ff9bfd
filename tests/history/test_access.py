"""A history that is read-only, busy, or copied while it is open."""

import asyncio
import contextlib
import os
import shutil
import sqlite3
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from labctl import paths
from labctl.errors import HistoryError
from labctl.experiment.worker.queued_recorder import QueuedRecorder
from labctl.history.schema import MIGRATIONS
from labctl.history.store import History
from labctl.history.writer import Recorder, add_experiment
from labctl.model.experiment import Experiment, HostRecord
from labctl.model.results import Metric, Run, Sample
from labctl.operations.remembered_hosts import remember_hosts
from tests.support.processes import LABCTL

RUN = Run("db1", "case", "as-is", 1, 1, "ok", {"tps": Metric(5, "higher")}, "tps", ended=2.0)


@pytest.fixture
def history():
    with History() as opened:
        add_experiment(opened, Experiment("e", (HostRecord("db1", ()),), "as-is", 1.0))
        yield opened


def copy_of(history, folder, *suffixes):
    """Copy in another process, since closing a file would drop this one's locks on it."""
    folder.mkdir()
    subprocess.run(["cp", *(f"{history.path}{suffix}" for suffix in ("", *suffixes)), folder], check=True)
    return folder / "history.db"


@pytest.fixture
def read_only(monkeypatch):
    """Return a function after which no file counts as writable, even for root."""
    return lambda: monkeypatch.setattr(os, "access", lambda path, mode: False)


def test_a_copy_of_the_file_alone_has_every_finished_run(history, tmp_path):
    Recorder(history, 1, "db1").add_run(RUN)
    with History(copy_of(history, tmp_path / "copy")) as copy:
        assert len(copy.runs(1)) == 1


def test_a_checkpoint_that_a_reader_prevented_is_made_later(history, tmp_path):
    with contextlib.closing(sqlite3.connect(history.path)) as reader:
        reader.executescript("BEGIN; SELECT * FROM runs")
        Recorder(history, 1, "db1").add_run(RUN)
    history.db.checkpoint_if_due()
    with History(copy_of(history, tmp_path / "copy")) as copy:
        assert len(copy.runs(1)) == 1


@pytest.mark.parametrize("suffixes", [(), ("-wal",), ("-wal", "-shm")])
def test_a_read_only_history_is_read_whole_and_left_alone(history, tmp_path, suffixes):
    Recorder(history, 1, "db1").add_run(RUN)
    history.set_note(1, "only in the log")
    folder = copy_of(history, tmp_path / "an archive? #1", *suffixes).parent
    for file in (*folder.iterdir(), folder):
        file.chmod(0o555)
    before = {file: file.read_bytes() for file in folder.iterdir()}
    obey_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def labctl(*arguments):
        environment = os.environ | {"LABCTL_HOME": str(folder)}
        return subprocess.run([*obey_modes, *LABCTL, *arguments], env=environment, capture_output=True, text=True)

    listing = labctl("history", "--json")
    assert listing.returncode == 0, listing.stderr
    assert ("only in the log" in listing.stdout) == bool(suffixes)
    assert "make it and its folder writable" in labctl("note", "1", "new").stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_read_only_history_of_an_older_format_is_read_from_a_copy(tmp_path, monkeypatch, read_only):
    shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path / "history.db")
    before = (tmp_path / "history.db").read_bytes()
    monkeypatch.setitem(MIGRATIONS, "later", "CREATE TABLE later (a)")
    read_only()
    with History(tmp_path / "history.db") as history:
        assert history.experiments()
        assert history.db.rows("SELECT * FROM later") == []
        remember_hosts(history, ["db1"])
        with pytest.raises(HistoryError, match="readonly"):
            history.set_note(1, "would be lost")
    assert (tmp_path / "history.db").read_bytes() == before


async def test_the_worker_goes_on_while_the_history_is_busy_and_loses_nothing(history):
    recorder = QueuedRecorder(history, 1, "db1")
    id = await recorder.start_run(replace(RUN, status="failed", ended=None))
    with History(paths.history_file()) as other, other.db.transaction():
        for second in range(3):
            recorder.add_samples(id, [Sample(second, False, 10)], 100.0 + second)
        recorder.add_run(replace(RUN, id=id))
        ending = asyncio.create_task(recorder.end("done", None, restored=True))
        await asyncio.sleep(0.2)
        assert not ending.done()
    await ending
    assert [row["time"] for row in history.db.rows("SELECT time FROM samples")] == [100, 101, 102]
    assert [run.status for run in history.runs(1)] == ["ok"]
    assert history.experiment(1).status == "done"


async def test_a_queued_write_that_fails_fails_the_host_and_its_round_is_not_counted(history):
    recorder = QueuedRecorder(history, 1, "db1")
    with History(paths.history_file()) as other, other.db.transaction():
        other.db.execute("DROP TABLE metrics")
        recorder.add_run(RUN)
        recorder.set_value("rounds", {"rounds_done": 1})
    await recorder.end("done", None, restored=True)
    assert history.experiment(1).status == "failed"
    assert history.host_values(1, "rounds") == {}
