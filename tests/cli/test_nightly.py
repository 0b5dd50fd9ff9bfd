"""`wait`, `previous`, `--metric`, the gate of `compare`, and `trend`."""

import json
import random
import signal
import subprocess
from dataclasses import replace

import pytest

from labctl.history.store import History
from labctl.model.results import Metric
from tests.cli.test_results import labctl as labctl
from tests.reports.examples import BASE, FACTS, STARTED, STATES, runs, scaled, store
from tests.support.experiments import Light
from tests.support.processes import LABCTL

DAY = 86400


@pytest.fixture
def history():
    with History() as opened:
        yield opened


def night(level=1.0, cost=0.1, **fields):
    sides = {"as-is": scaled(level), "all-off": scaled(level / (1 - cost))}
    return runs(sides, more=lambda tps: {"latency_p99_us": Metric(1e9 / tps**2, "lower")}, **fields)


def store_nights(history, count, step, **new_facts):
    """Store nights that differ far more than their rounds. From `step` on, the host is slower and has a new name."""
    chance = random.Random(3)
    for number in range(count):
        is_new = number >= step
        facts = {**FACTS, "machine_id": "abc", **(new_facts if is_new else {})}
        level, cost = chance.gauss(0.8 if is_new else 1, 0.02), chance.gauss(0.2 if is_new else 0.1, 0.01)
        measured = night(level, cost, host="<b>db" if is_new else "db1")
        store(history, measured, host={"facts": facts}, started=STARTED + number * DAY)


def test_previous_is_finished_and_has_the_same_recipe_and_hosts(labctl, history):
    store(history, night())
    assert "there is no `previous`" in labctl("report", "previous", status=2)
    store(history, night(), host={"status": "stopped"})
    store(history, night(), name="quick")
    store(history, night(host="db2"))
    store(history, night() + night(host="db2"))
    store(history, night())
    assert json.loads(labctl("report", "Previous", "--json"))["id"] == 1


def test_wait_judges_another_metric(labctl, history):
    store(history, night())
    assert json.loads(labctl("wait", "last", "--max-cost", "15", "--json"))["id"] == 1
    gate = "wait", "last", "--max-cost", "15", "--metric"
    assert "a latency_p99_us cost is surely above 15%" in labctl(*gate, "latency_p99_us", status=3)
    assert "did you mean 'latency_p99_us'?" in labctl(*gate, "latency_p99", status=2)
    assert "give --max-cost too" in labctl("wait", "last", "--metric", "tps", status=2)
    store(history, night(cost=0) + runs({"as-is": BASE, "all-off": BASE}, case="other"))
    assert "other on db1 has no latency_p99_us" in labctl(*gate, "latency_p99_us", status=5)
    store(history, night(), host={"status": "stopped"})
    labctl(*gate, "tps", status=130)


@pytest.mark.parametrize(
    ("later", "flags", "status", "reason"),
    [
        (night(0.9), ["15"], 0, ""),
        (night(1.5), ["0"], 0, ""),
        (night(0.9), ["5"], 3, "a headline loss is surely above 5%"),
        (night(0.9), ["10"], 5, "may be higher"),
        (night(0.9), ["15", "--metric", "latency_p99_us"], 3, "a latency_p99_us loss"),
        (night(0.9), ["15", "--metric", "nope"], 2, "has no 'nope'"),
        (runs({"as-is": BASE}), ["15"], 5, "all-off in pgbench on db1 can't be compared"),
        (runs({"as-is": BASE, "all-off": [0] * 5}), ["15"], 3, "gave 0"),
        ([replace(run, state=STATES["all-off"]) for run in night(0.8)], ["5"], 3, "surely above"),
        ([replace(run, state=STATES["all-off"]) for run in night(1.5)], ["5"], 0, ""),
        ([replace(run, status="failed") if run.round > 3 else run for run in night()], ["15"], 5, "does not count"),
    ],
)
def test_the_gate_of_compare(labctl, history, later, flags, status, reason):
    store(history, night())
    store(history, later)
    assert reason in labctl("compare", "previous", "last", "--max-cost", *flags, status=status)


def test_ctrl_c_ends_only_the_waiting(labctl, tmp_path):
    light = Light(tmp_path, rounds=1)
    misspelt = "--max-cost", "5", "--metric", "ops"
    assert "the recipe measures no 'ops'" in labctl("run", light.path, *misspelt, status=2)
    light.hold(1)
    assert light.start() == 1
    try:
        assert "the recipe measures no 'ops'" in labctl("wait", 1, *misspelt, status=2)
        with subprocess.Popen([*LABCTL, "wait", "1"], stderr=subprocess.PIPE, text=True) as waiting:
            assert "Waiting for experiment 1" in waiting.stderr.readline()
            waiting.send_signal(signal.SIGINT)
            assert waiting.wait() == 130
    finally:
        light.release(1)
    assert json.loads(labctl("wait", 1, "--json"))["status"] == "done"


def test_trend_follows_a_renamed_machine_and_names_what_changed(labctl, history):
    store_nights(history, 20, 12, kernel="6.1.0-10", microcode="0x42")
    store(history, night(host="db2"))
    baseline, profile = json.loads(labctl("trend", "-H", "db1", "--json"))["series"]
    assert (profile["host"], profile["profile"], profile["metric"]) == ("<b>db", "all-off", "tps")
    assert [point["experiment"] for point in profile["points"]] == list(range(1, 21))
    assert [(change["experiment"], change["of"]) for change in baseline["changes"]] == [(13, "value")]
    (cost,) = (change for change in profile["changes"] if change["of"] == "cost")
    assert (cost["experiment"], cost["before"], cost["after"]) == pytest.approx((13, 0.1, 0.2), abs=0.015)
    assert [difference["what"] for difference in cost["differences"]] == ["host", "microcode", "kernel"]
    for format in ("text", "markdown", "html"):
        assert "kernel: 6.1.0-9 → 6.1.0-10" in (report := labctl("trend", "--format", format))
    assert "<b>db" not in report
    assert report.count('class="mark"') == 2
    assert "No experiment with results matches" in labctl("trend", "--recipe", "quick")
    assert len(json.loads(labctl("trend", "--since", "2026-06-14T00:00Z", "--json"))["series"][0]["points"]) == 3


@pytest.mark.parametrize(("facts", "key"), [({"kernel": "6.2"}, "changes"), ({}, "outliers")])
def test_the_last_night_alone_is_a_change_only_after_an_update(labctl, history, facts, key):
    store_nights(history, 12, 11, **facts)
    series = json.loads(labctl("trend", "--json"))["series"][0]
    assert [(change["experiment"], change["confirmed"]) for change in series[key]] == [(12, False)]
    assert len(series["changes"] + series["outliers"]) == 1


@pytest.mark.parametrize("protections", ["", "none"])
def test_imports_go_by_name_in_the_order_of_their_start(labctl, tmp_path, protections):
    rows = ["experiment,experiment_started,host,case,profile,round,metric,value,kernel,protections"]
    for day in reversed(range(1, 11)):
        value, kernel = (80, "6.2") if day > 6 else (100, "6.1")
        rows += [f"n{day},2026-03-{day:02}T02:00:00Z,db1,read,as-is,1,tps,{value + day % 3},{kernel},{protections}"]
    (tmp_path / "nights.csv").write_text("\n".join(rows))
    labctl("import", tmp_path / "nights.csv")
    (series,) = json.loads(labctl("trend", "--json"))["series"]
    assert [point["experiment"] for point in series["points"]] == list(range(10, 0, -1))
    (change,) = series["changes"]
    assert change["experiment"] == 4
    assert change["differences"] == [{"what": "kernel", "before": "6.1", "after": "6.2"}]
