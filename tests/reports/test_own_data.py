"""The report's sections on the user's scripts, and on latency against load."""

import json
from dataclasses import replace

from labctl.analysis.latency_curves import latency_curves
from labctl.model.results import Metric
from labctl.model.slo import SearchStep
from labctl.reports.render.html import as_html
from labctl.reports.render.text import as_text
from labctl.reports.report import brief_report, full_report
from tests.reports.examples import BASE, runs, scaled, store, summary_of
from tests.support.processes import labctl

PROFILE = "process-hardened"


def one_line(blocks):
    return " ".join(as_text(blocks, 100, True).split())


def with_scripts(lookup_factor):
    def script_metrics(run):
        factor = lookup_factor if run.profile == PROFILE else 1
        noise = 1 + (run.round + len(run.profile)) % 3 / 1000
        latencies = {"lookup": 100 * factor * noise, "report": 5000 * noise}
        return {f"script_{name}_latency_mean_us": Metric(value, "lower") for name, value in latencies.items()}

    measured = runs({"as-is": BASE, PROFILE: scaled(0.9)})
    return summary_of([replace(run, metrics={**run.metrics, **script_metrics(run)}) for run in measured])


def searches():
    def steps(profile):
        middle_us = 400 if profile == "as-is" else 700
        tried = [(None, 2000, 90, False), (1000, 1000, 200, True), (1500, 1500, middle_us, True)]
        return [SearchStep(*step).to_json() for step in [*tried, (2000, 1800, 900_000, False)]]

    measured = runs({"as-is": BASE, PROFILE: scaled(0.9)}, metric="sustained_per_s")
    return [replace(run, params={"slo": "p99 < 1ms", "slo_steps": steps(run.profile)}) for run in measured]


def test_the_report_names_the_script_that_pays_only_if_one_clearly_does():
    text = one_line(brief_report([with_scripts(1.5)]))
    assert f"Under {PROFILE}, lookup pays most: its mean latency goes from 100 µs to 150 µs." in text
    assert "script (above 100% is faster)" in text
    text = one_line(brief_report([with_scripts(1)]))
    assert "script report mean latency" in text
    assert "pays most" not in text


def test_latency_is_drawn_against_load_for_each_profile():
    summary = summary_of(searches())
    curves = latency_curves(summary.hosts[0], "pgbench")
    points = {
        profile: [(rate, latency) for rate, latency in zip(curves.rates, latencies, strict=True) if latency]
        for profile, latencies in curves.latencies_us.items()
    }
    assert points == {
        "as-is": [(1000, 200), (1500, 400), (2000, 900_000)],
        PROFILE: [(1000, 200), (1500, 700), (2000, 900_000)],
    }
    blocks = full_report([summary])
    assert "p99 latency (µs) by load" in one_line(blocks)
    assert f"<title>{PROFILE}: 4,000</title>" in as_html(blocks)


def test_the_steps_survive_export_and_import(history, tmp_path):
    measured = searches()
    id = store(history, measured)
    for name in ("runs.json", "runs.csv"):
        labctl("export", id, "-o", tmp_path / name)
        labctl("import", tmp_path / name)
        imported = json.loads(labctl("report", "last", "--json").stdout)["runs"][0]
        assert json.loads(imported["params"]["slo_steps"]) == measured[0].params["slo_steps"]
    assert "Latency against load" in labctl("report", "last").stdout
