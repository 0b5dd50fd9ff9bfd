"""`format-1.db` is a real experiment on the emulated guest. Never rewrite it: every release must read all of it."""

import json
import shutil
from pathlib import Path

import pytest

from labctl import paths
from labctl.history.store import History
from labctl.model.facts import Facts
from labctl.recipe.model import Recipe
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight_result import Preflight
from tests.support.experiments import report
from tests.support.processes import labctl


@pytest.fixture(autouse=True)
def first_format(isolated):
    paths.home().mkdir()
    shutil.copy(Path(__file__).with_name("format-1.db"), paths.history_file())


def test_results_and_every_level_of_export():
    result = report(1)
    (headline,) = [comparison for comparison in result["comparisons"] if comparison["headline"]]
    assert (result["status"], result["note"], headline["profile"]) == ("done", "An emulated guest", "pti=off")
    values = [headline[key] for key in ("relative", "low", "high", "cost")]
    assert values == pytest.approx([1.479, 0.980, 2.232, 0.324], abs=0.001)
    for level, rows in {"runs": 90, "samples": 42, "cores": 238}.items():
        assert len(json.loads(labctl("export", "--level", level, "--format", "json").stdout)) == rows


def test_records_that_replay_resume_and_the_tui_read():
    with History() as history:
        experiment, runs = history.experiment(1), history.runs(1)
        assert all("tps = " in history.output(run.id) for run in runs)
        assert (len(history.log(1)), len(history.reboot_times("guest"))) == (210, 6)
        assert (history.progress(1)["guest"].runs_done, history.remembered_hosts()) == (6, ["guest"])
    assert {run.state.vulnerabilities["meltdown"] for run in runs} == {"Mitigation: PTI", "Vulnerable"}
    (case,) = Recipe.from_json(experiment.recipe).cases
    assert (case.params.protocol, case.params.drop_caches) == ("prepared", True)
    (host,) = experiment.hosts
    changes = plan_changes(
        Facts.from_json(host.facts), Preflight.from_json(host.preflight), host.profiles, skip_unsupported=False
    )
    assert changes.profile("pti=off").added == ("nopti",)
