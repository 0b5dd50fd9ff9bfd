"""`extend` and `--precision`, with a command whose results are chosen."""

import json

import pytest

from labctl.history.store import History
from tests.support.processes import labctl

RECIPE = """
[profiles.as-is]
[profiles.again]
[[workloads]]
kind = "command"
run = "echo x >> {calls}; set -- {values}; shift $(( $(wc -l < {calls}) % $# )); echo $1"
metrics = [{{ name = "ops_per_s", pattern = '(\\d+)', better = "higher" }}]
"""
NOISY = "100 104 97 103 95 101 99"


def recipe(tmp_path, values):
    (tmp_path / "chosen.toml").write_text(RECIPE.format(calls=tmp_path / "calls", values=values))
    return tmp_path / "chosen.toml"


def headline(report):
    return next(comparison for comparison in report["comparisons"] if comparison["headline"])


def test_an_extension_adds_rounds_at_a_lower_risk_that_an_import_keeps(tmp_path):
    first = labctl("run", recipe(tmp_path, NOISY), "--rounds", 3, "--precision", 0.1, "--seed", 1).stdout
    assert "The cap of 3 rounds came before the precision of ±0.1%" in " ".join(first.split())
    assert "labctl extend 1 --rounds " in first

    report = json.loads(labctl("extend", 1, "--json", "--max-cost", 0, status=5).stdout)
    assert (report["id"], report["status"], report["rounds"], report["hosts"][0]["risk"]) == (1, "done", 6, 0.005)
    assert [run["round"] for run in report["runs"]] == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]

    (tmp_path / "runs.csv").write_text(labctl("export", 1).stdout)
    labctl("import", tmp_path / "runs.csv")
    assert headline(json.loads(labctl("report", 2, "--json").stdout)) == pytest.approx(headline(report))
    assert "was imported" in labctl("extend", 2, status=2).stderr
    assert "from 1 to 994" in labctl("extend", 1, "--rounds", 0, status=2).stderr

    with History() as history:
        history.db.execute("UPDATE hosts SET facts = json_set(facts, '$.microcode', 'older') WHERE experiment = 1")
    assert "has changed since the experiment began" in labctl("extend", 1, status=1).stderr
    with History() as history:
        assert (history.experiment(1).rounds, history.experiment(1).hosts[0].risk) == (6, 0.005)


def test_precision_stops_early_also_after_a_resume_but_does_not_stop_an_extension(tmp_path):
    steady = recipe(tmp_path, "100")
    report = json.loads(labctl("run", steady, "--precision", "2%", "--json").stdout)
    assert (report["rounds"], len(report["runs"]), report["hosts"][0]["precision_reached"]) == (6, 12, True)

    # Put the history back to how a stop after round 5 leaves it.
    with History() as history:
        history.db.execute("DELETE FROM runs WHERE round = 6")
        history.db.execute("DELETE FROM host_values WHERE name = 'planned_rounds'")
        history.db.execute("UPDATE host_values SET value = json_set(value, '$.rounds_done', 5) WHERE name = 'rounds'")
        history.db.execute("UPDATE experiments SET rounds = 48")
        history.db.execute("UPDATE hosts SET status = 'stopped'")
    assert "labctl resume 1" in labctl("extend", 1, status=2).stderr
    report = json.loads(labctl("resume", 1, "--json").stdout)
    assert (report["rounds"], len(report["runs"]), report["hosts"][0]["risk"]) == (6, 12, 0.03)

    assert len(json.loads(labctl("extend", 1, "--rounds", 1, "--json").stdout)["runs"]) == 14


def test_a_bad_precision_is_refused():
    assert "--precision must be a percentage" in labctl("plan", "quick", "--precision", "0", status=2).stderr
