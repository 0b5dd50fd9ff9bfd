import subprocess
import sys
from dataclasses import replace

import pytest

from labctl.analysis.cost import highest_cost
from labctl.analysis.notes import notes
from labctl.analysis.summary import summarise
from labctl.analysis.warnings import group_run_warnings, merge_by_host, warnings
from tests.reports.examples import AS_IS, BASE, STATES, experiment_of, runs, scaled, summary_of, toggle_plan

VULNERABILITIES = ["mds", "meltdown", "spectre_v2"]


def cost_recipe(default_plan, all_off_plan, default_state=AS_IS):
    """Return the runs of the recipe `cost`, and their experiment with these plan entries."""
    measured = runs({"default": BASE, "all-off": scaled(1.25)})
    default = replace(default_state, toggles={"mitigations": "auto"})
    measured = [replace(run, state=default) if run.profile == "default" else run for run in measured]
    plan = {"profiles": [{"name": "default", **default_plan}, {"name": "all-off", **all_off_plan}]}
    return experiment_of(measured, host={"plan": plan}), measured


def test_all_off_is_described_against_the_baseline_on_a_host_found_unprotected():
    experiment, measured = cost_recipe(
        {"toggles": [toggle_plan("mitigations", "auto", "changes")], "closes": VULNERABILITIES},
        {"toggles": [toggle_plan("mitigations", "off", "no_effect")]},
    )
    summary = summarise(experiment, measured)
    assert notes(summary)[:2] == [
        "default: mitigations=auto in effect.",
        "all-off: mitigations=off was already set on this host.",
    ]
    assert summary.host("db1").exposure("all-off") == (VULNERABILITIES, [])
    before_any_run = summarise(experiment, [])
    assert before_any_run.host("db1").exposure("all-off") == (VULNERABILITIES, [])


def test_the_baseline_is_not_said_to_have_no_effect_on_a_host_found_protected():
    summary = summarise(
        *cost_recipe(
            {"toggles": [toggle_plan("mitigations", "auto", "no_effect")]},
            {"toggles": [toggle_plan("mitigations", "off", "changes")], "exposes": VULNERABILITIES},
        )
    )
    assert notes(summary)[:2] == [
        "default: mitigations=auto was already set on this host.",
        "all-off: mitigations=off in effect.",
    ]


def test_a_toggle_has_no_effect_where_it_leaves_the_host_as_the_baseline_does():
    summary = summarise(
        *cost_recipe(
            {"toggles": [toggle_plan("mitigations", "auto", "no_effect")]},
            {"toggles": [toggle_plan("mitigations", "off", "no_effect", "the CPU is not affected")]},
            default_state=STATES["all-off"],
        )
    )
    assert notes(summary)[1] == "all-off: mitigations=off had no effect (the CPU is not affected)."
    assert summary.host("db1").exposure("all-off") == ([], [])


def test_a_setting_that_changes_with_the_protections_is_named_in_a_warning():
    measured = runs({"as-is": BASE, "all-off": scaled(1.25)})
    assert warnings(summary_of(measured)) == []
    pcid = {"as-is": "off", "all-off": "on"}
    summary = summary_of(
        [replace(run, state=replace(run.state, settings={"pcid": pcid[run.profile]})) for run in measured]
    )
    assert summary.headlines[0].cost == pytest.approx(0.2, abs=0.002)
    assert warnings(summary) == [
        "all-off also changes pcid (from off to on), so the cost is not that of the mitigations alone."
    ]


def test_means_rest_on_the_rounds_that_have_both_sides():
    host = summary_of(runs({"as-is": [1000, 1010, 990, 500], "x": [900, 905, 893]})).host("db1")
    assert host.mean("pgbench", "as-is") == pytest.approx(1000, abs=0.1)
    ratio = host.mean("pgbench", "x") / host.mean("pgbench", "as-is")
    assert ratio == pytest.approx(host.comparison("pgbench", "x").relative)


def test_a_profile_without_a_comparison_has_the_mean_of_its_runs():
    host = summary_of(runs({"as-is": [100, 400]})).host("db1")
    assert host.mean("pgbench", "as-is") == pytest.approx(200)
    assert host.mean("pgbench", "all-off") is None
    assert host.mean("another case", "as-is") is None


def test_a_significant_cost_ranks_above_a_larger_one_that_may_be_noise():
    sides = {"as-is": BASE, "noisy": [300, 1500, 400, 1400, 600], "small": scaled(0.95), "smaller": scaled(0.97)}
    noisy, small, _ = headlines = summary_of(runs(sides)).headlines
    assert noisy.cost > small.cost
    assert highest_cost(headlines) == small
    assert highest_cost([noisy]) == noisy
    assert highest_cost([]) is None


def test_hosts_that_share_a_warning_share_its_line():
    texts = {"db1": ["all", "two", "two"], "db2": ["all", "two"], "db3": ["all", "one"]}
    assert merge_by_host(texts) == ["all", "db1 and db2: two", "db3: one"]
    assert merge_by_host(texts, always_name=True)[0] == "db1, db2 and db3: all"


def test_run_warnings_that_differ_only_in_numbers_are_one():
    texts = ["steal: 2.5%", "trend: 11%", "steal: 13%"]
    measured = [replace(run, warnings=(text,)) for run, text in zip(runs({"as-is": BASE[:3]}), texts, strict=True)]
    assert group_run_warnings(measured) == [("steal: 2.5%", measured[::2]), ("trend: 11%", [measured[1]])]


def test_analysis_loads_no_third_party_library_and_no_history():
    script = "import sys, labctl.analysis.gate, labctl.analysis.notes, labctl.analysis.diff; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "pydantic", "sqlite3", "asyncio", "labctl.history", "labctl.reports"} & set(modules)
