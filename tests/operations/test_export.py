"""Writing tables and reports to files."""

import asyncio
import csv
import json

import pytest

from labctl import paths
from labctl.history.store import History
from labctl.operations.export import export_data, export_report
from labctl.operations.output_file import open_output
from tests.reports.examples import BASE, runs, scaled, store


async def test_exports_run_in_threads_at_once_into_one_folder(tmp_path):
    table, report = tmp_path / "runs.csv", tmp_path / "report.json"
    with History() as history:
        id = store(history, runs({"as-is": BASE, "all-off": scaled(1.25)}))
        await asyncio.gather(
            asyncio.to_thread(export_data, history.path, [id], "runs", table),
            asyncio.to_thread(export_report, history.path, [id], report, baseline="all-off"),
        )
    rows = csv.DictReader(table.read_text().splitlines())
    assert [float(row["value"]) for row in rows if row["profile"] == "as-is"] == BASE
    assert [comparison["baseline"] for comparison in json.loads(report.read_text())["comparisons"]] == ["all-off"]


def test_a_write_that_fails_leaves_the_old_file_and_no_temporary_one(tmp_path):
    target = tmp_path / "runs.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_output(target, paths.history_file()) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


def test_a_replaced_file_keeps_its_mode_and_its_symbolic_link(tmp_path):
    target, link = tmp_path / "runs.csv", tmp_path / "link.csv"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with open_output(link, paths.history_file()) as file:
        file.write("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)
