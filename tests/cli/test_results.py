"""`history`, `note`, `delete`, `report`, `compare`, `export` and `import`."""

import json
import os
import subprocess
import sys
import time

import pytest

from labctl.cli.app import main
from labctl.history.locks import take_lock
from labctl.history.store import History
from tests.reports.examples import BASE, runs, scaled, store


@pytest.fixture
def labctl(monkeypatch, capsys):
    """Return a function that runs a command in this process, and returns its stdout or, if it must fail, its stderr."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["labctl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return err if status else out

    return run


@pytest.fixture
def history():
    with History() as opened:
        store(opened, runs({"as-is": BASE, "all-off": scaled(1.25)}))
        store(opened, runs({"as-is": BASE, "no-pti": scaled(1.1)}, host="db2"), name="quick", started=time.time())
        yield opened


def ids(labctl, *filters):
    return [entry["id"] for entry in json.loads(labctl("history", "--json", *filters))]


def test_history_and_its_filters(labctl, history):
    labctl("note", "1", "before", "the BIOS update")
    assert labctl("note", "1") == "before the BIOS update\n"
    listing = labctl("history")
    assert "all-off: mitigations cost 20%" in listing and "note: before the BIOS update" in listing
    assert ids(labctl) == [2, 1]
    for filters in (
        ["-H", "DB1"],
        ["--recipe", "cost"],
        ["-p", "all-off"],
        ["--search", "bios"],
        ["-n", "1", "-H", "db1"],
    ):
        assert ids(labctl, *filters) == [1]
    history.db.execute("UPDATE experiments SET started = ? WHERE id = 1", time.mktime((2020, 3, 1, 23, 0, 0, 0, 0, -1)))
    assert ids(labctl, "--since", "1h") == ids(labctl, "--since", "2020-03-02") == ids(labctl, "-n", "1") == [2]
    assert ids(labctl, "--until", "2020-03-01") == [1]
    assert ids(labctl, "--status", "failed") == []
    assert "a date such as 2026-03-01" in labctl("history", "--since", "01/02/2026", status=2)
    labctl("note", "1", "")
    assert labctl("note", "1") == ""


def test_delete_asks_and_deletes_all_or_nothing(labctl, history):
    assert "add --yes" in labctl("delete", "1", status=2)
    assert "no experiment 9" in labctl("delete", "1", "9", "--yes", status=2)
    history.db.execute("UPDATE hosts SET status = 'running', restored = 0 WHERE experiment = 2")
    with take_lock(history.path, 2):
        assert "is running" in labctl("delete", "1", "2", "--yes", status=2)
    assert "run `labctl restore db2` first" in labctl("delete", "1", "2", "--yes", status=4)
    assert ids(labctl) == [2, 1]
    labctl("delete", "1", "--yes")
    assert ids(labctl) == [2]
    assert history.db.rows("SELECT count(*) AS count FROM metrics") == [{"count": 10}]
    labctl("delete", "2", "--yes", "--force")
    assert ids(labctl) == []


def test_report_formats_and_files(labctl, history, tmp_path):
    assert json.loads(labctl("report", "last", "--format", "json"))["id"] == 2
    assert [report["id"] for report in json.loads(labctl("report", "1", "2", "--format", "JSON"))] == [1, 2]
    assert "db1 #1, all-off" in labctl("report", "1", "2")
    for name, start in (("r.html", "<!DOCTYPE html>"), ("r.md", "# Experiment 1"), ("r.txt", "Experiment 1")):
        assert labctl("report", "1", "-o", tmp_path / name) == ""
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    assert json.loads(labctl("compare", "1", "2", "--json"))["hosts"][0]["after"] == "db2"


def test_a_failed_export_overwrites_nothing(labctl, history, tmp_path):
    existing = tmp_path / "existing.csv"
    existing.write_text("mine")
    assert "no experiment 9" in labctl("export", "9", "-o", existing, status=2)
    assert existing.read_text() == "mine"
    assert "is the history itself" in labctl("export", "-o", history.path, status=2)
    assert "there is no folder" in labctl("export", "-o", tmp_path / "none" / "x.csv", status=2)
    assert "is a folder" in labctl("report", "1", "-o", tmp_path, status=2)
    assert ids(labctl) == [2, 1]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported(labctl, history):
    assert "No space left" in labctl("export", "-o", "/dev/full", status=1)


def test_import_reads_back_what_export_wrote(labctl, history, tmp_path):
    labctl("export", "1", "-o", tmp_path / "one.json")
    assert len(json.loads((tmp_path / "one.json").read_text())) == 10
    data = json.loads(labctl("import", tmp_path / "one.json", "--json"))
    assert data["imported"] and data["comparisons"] == json.loads(labctl("report", "1", "--json"))["comparisons"]
    assert "only go into an imported one" in labctl("import", tmp_path / "one.json", "--into", "1", status=2)
    assert "would count twice" in labctl("import", tmp_path / "one.json", "--into", "3", status=2)
    assert "can't be read" in labctl("import", tmp_path / "missing.csv", status=2)


def test_a_real_run_is_reported_and_exported():
    def labctl(*arguments):
        return subprocess.run([sys.executable, "-m", "labctl", *arguments], capture_output=True, text=True, check=True)

    options = ["-p", "as-is", "-p", "as-is", "--rounds", "1", "--set", "duration=1s"]
    assert ", inconclusive. It runs at" in labctl("run", "syscall", *options).stdout
    assert "Where the CPU time went" in labctl("report", "last").stdout
    samples = json.loads(labctl("export", "--level", "samples", "--format", "json").stdout)
    assert {sample["profile"] for sample in samples if sample["rate"] > 0} == {"as-is", "as-is#2"}


def test_a_report_on_many_hosts_has_sections_for_all_of_them_only_with_full(labctl, tmp_path):
    rows = [f"h{host},pgbench,{profile},tps,{100 + host}" for host in range(21) for profile in ("as-is", "all-off")]
    (tmp_path / "runs.csv").write_text("\n".join(["host,case,profile,metric,value", *rows]))
    labctl("import", tmp_path / "runs.csv")
    reports = [labctl("report", "last", "--format", "markdown", *flag) for flag in ([], ["--full"])]
    assert [report.count("\n## h") for report in reports] == [20, 21]
