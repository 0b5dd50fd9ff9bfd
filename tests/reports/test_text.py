from dataclasses import replace

import pytest
from rich.cells import cell_len

from labctl.errors import InputError
from labctl.history.locks import take_lock
from labctl.model.results import Metric, Run
from labctl.operations.results import load_summary
from labctl.reports.json_format import report_json
from labctl.reports.render.text import as_text
from labctl.reports.report import brief_report, full_report
from tests.reports import examples
from tests.reports.examples import BASE, runs, scaled, store

SLOWER = [905, 930, 880, 925, 900]
NOISY = [1040, 960, 1030, 950, 1010]


def report_text(summaries, width=80, charts=False, *, brief=False):
    return as_text(brief_report(summaries) if brief else full_report(summaries), width, charts)


def report_as_one_line(history, id, baseline=None, **options):
    return " ".join(report_text([load_summary(history, id, baseline)], **options).split())


def test_the_brief_report(history):
    plan = {"storage": {"path": "/srv/labctl", "device": "/dev/nvme0n1", "free_bytes": 200 << 30}}
    id = store(history, runs({"as-is": BASE, "all-off": [1250, 1280, 1230, 1270, 1250]}), host={"plan": plan})
    assert report_text([load_summary(history, id)], brief=True) == (
        """\
Experiment 1: cost on db1 (done)
================================

all-off: 1,005 → 1,256 tps, so these mitigations cost 20%; the same load needs
25% more capacity. With 95% confidence, the cost is 19.5% to 20.5%. It exposes
mds, meltdown and spectre_v2.

pgbench: tps, higher is better
  profile  value  runs  relative         interval   verdict
  as-is    1,005     5    100.0%                   baseline
  all-off  1,256     5    125.0%  124.2 to 125.8%    faster

Notes
- all-off: mitigations=off in effect.
- The load generator ran on the same host, so it paid for the mitigations too.
- Data in /srv/labctl, on /dev/nvme0n1 with 200 GB free.
- `labctl report 1` shows each round, latency, CPU time and the host's state."""
    )


@pytest.mark.parametrize(
    ("profile", "values", "expected"),
    [
        ("ssbd", SLOWER, "ssbd: 1,005 → 908 tps, so it costs 9.7%; the same load needs 11% more capacity"),
        ("ssbd", scaled(1.1), "so it gains 10%"),
        ("ssbd", [1001, 1018, 991, 1008, 1004], "1,004 tps, negligible: any cost or gain is within 2%"),
        ("ssbd", NOISY, "too noisy to tell (inconclusive): costs at most 6.9%"),
        ("all-off", NOISY, "(inconclusive): these mitigations cost at most 5.4%"),
        ("all-off", SLOWER, "is 9.7% slower, and these mitigations cost nothing here"),
        (
            "all-off",
            [1250, 1275],
            "runs at 125.0% of as-is, as if these mitigations cost 20%, but there is no interval",
        ),
        ("as-is#2", NOISY, "came to the same state as as-is, so this measured noise."),
        ("as-is#2", SLOWER, "so this measured noise and its verdict is due to chance"),
        ("ssbd", [0, 930, 880, 925, 900], "ssbd: gave 0 in 1 of 5 runs (1,005 → 727 tps on average)"),
    ],
)
def test_each_verdict_in_words(history, profile, values, expected):
    assert expected in report_as_one_line(
        history, store(history, runs({"as-is": BASE[: len(values)], profile: values})), brief=True
    )


def test_the_cost_is_the_same_from_either_side(history):
    id = store(history, runs({"as-is": BASE, "all-off": scaled(1.25)}))
    text = report_as_one_line(history, id, "all-off")
    assert "1,005 tps, so it costs 20%; the same load needs 25% more capacity" in text
    assert "It closes mds, meltdown and spectre_v2" in text
    with pytest.raises(InputError, match="did you mean 'all-off'"):
        load_summary(history, id, "alloff")


def test_a_latency_is_given_in_microseconds_and_labelled_valkey(history):
    sides = {"as-is": [80, 81, 79], "all-off": [64, 64.8, 63.2]}
    text = report_as_one_line(
        history, store(history, runs(sides, case="kv", metric="latency_p50_us", better="lower", kind="kv"))
    )
    assert "these mitigations cost 20%; median latency rises by 25%, or 16 µs" in text
    assert "kv (Valkey)" in text


def test_each_query_of_tpch_is_shown(history):
    def queries(mean):
        return {"q01_s": Metric(mean * 2, "lower"), "q22_s": Metric(0.5, "lower")}

    sides = {"as-is": [1, 1, 1], "all-off": [0.8, 0.8, 0.8]}
    measured = runs(sides, case="tpch", metric="query_geomean_s", better="lower", kind="tpch", more=queries)
    text = report_as_one_line(history, store(history, measured), brief=True)
    assert "tpch (derived from TPC-H) query as-is all-off q01 2 s 125.0%" in text
    assert "q22 0.5 s 100.0%" in text


@pytest.mark.parametrize("brief", [True, False])
def test_a_report_on_process_toggles_ends_with_the_hardening_note(history, brief):
    id = store(history, runs({"as-is": BASE, "process-hardened": SLOWER}))
    assert report_as_one_line(history, id, brief=brief).endswith(
        "This is the cost of extra hardening, not of the machine's present mitigations. "
        "To measure those, on a host that may be rebooted: `labctl run cost -H db1`"
    )
    mixed = store(history, runs({"as-is": BASE, "process-hardened": SLOWER, "all-off": BASE}))
    assert "extra hardening" not in report_as_one_line(history, mixed, brief=brief)


def test_a_run_being_measured_is_not_called_failed(history):
    live = Run("db1", "pgbench", "as-is", 6, status="failed", error="the run was cut short", started=1)
    id = store(history, [*runs({"as-is": BASE, "ssbd": SLOWER}), live], host={"status": "running"}, rounds=8)
    with take_lock(history.path, id):
        text, data = report_as_one_line(history, id), report_json(load_summary(history, id))
    assert "provisional: the experiment is still running in round 5 of 8" in text
    assert "failed" not in text
    assert (data["status"], data["provisional"], len(data["runs"])) == ("running", True, 10)

    text = report_as_one_line(history, id)
    assert "provisional: the experiment was interrupted" in text
    assert "Left out: 1 failed run (as-is, round 6): the run was cut short" in text


def test_a_host_that_failed_and_is_not_restored_comes_first(history):
    lost = Run("db1", "pgbench", "as-is", 1, status="failed", error="no server", ended=2)
    id = store(history, [lost], host={"status": "failed", "error": "it did not come back", "restored": False})
    assert (
        "= db1 is NOT restored; run `labctl restore db1`. db1 failed: it did not come back No run gave"
        in report_as_one_line(history, id)
    )


def test_superseded_runs_are_left_out_and_outliers_are_counted(history):
    measured = runs({"as-is": BASE, "ssbd": [905, 930, 500, 925, 900]})
    measured = [replace(run, attempt=2) if run.round == 1 else run for run in measured]
    measured[2:4] = [
        replace(run, warnings=(f"steal: the hypervisor took {n}%",)) for n, run in enumerate(measured[2:4])
    ]
    measured += [replace(measured[0], attempt=1, status="superseded"), *runs({"ssbd": BASE}, case="lonely")[1:]]
    id = store(history, measured)
    text = report_as_one_line(history, id)
    assert "Left out: 1 superseded run" in text
    assert "1 outlier, far from the profile's median but still counted: pgbench, ssbd, round 3 (45% below)" in text
    assert "round 3 990 outlier 500" in text
    assert "In 2 of 15 runs, all of pgbench: steal: the hypervisor took 0%" in text
    assert "No comparison for lonely: it has no run under the baseline, as-is" in text
    assert load_summary(history, id).comparisons[0].rounds == 5


def test_toggles_in_effect_dropped_and_unverified(history):
    toggles = [
        {"name": "process_ssbd", "value": "on", "outcome": "changes", "reason": ""},
        {"name": "process_stibp", "value": "on", "outcome": "unsupported", "reason": "the CPU has no STIBP"},
    ]
    plan = {"profiles": [{"name": "process-hardened", "toggles": toggles, "closes": ["l1tf"]}]}
    measured = runs({"as-is": BASE, "process-hardened": SLOWER})
    measured[1::2] = [replace(run, state=replace(run.state, unverified=("process_ssbd",))) for run in measured[1::2]]
    text = report_as_one_line(
        history, store(history, measured, host={"plan": plan, "facts": {"virtualisation": "kvm"}}), brief=True
    )
    assert "process_ssbd=on (unverified) in effect; process_stibp=on dropped" in text
    assert "process_stibp=on dropped as unsupported (the CPU has no STIBP)" in text
    assert "process_ssbd is unverified" in text
    assert "It closes l1tf" in text
    assert "leave out its hypervisor's mitigations" in text


@pytest.mark.parametrize(
    ("mds_cost", "expected"),
    [
        (0.05, "add up to 15%, which falls short of all-off's 20% by 5.0 points (beyond the noise)"),
        (0.15, "add up to 25%, which exceeds all-off's 20% by 5.0 points (beyond the noise)"),
    ],
)
def test_single_costs_are_set_against_all_off(history, mds_cost, expected):
    costs = {"as-is": 0, "all-off": 0.2, "no-pti": 0.1, "no-mds": mds_cost}
    measured = runs({name: scaled(1 / (1 - cost), noise=0.0001) for name, cost in costs.items()})
    text = report_as_one_line(history, store(history, measured, recipe={"profiles": []}), brief=True)
    assert expected in text
    assert "no-pti: mitigations cost 10%. It exposes meltdown." in text


def test_a_fleet_has_a_summary_and_every_section(history):
    text = report_as_one_line(history, examples.fleet(history))
    assert text.startswith("What the mitigations cost ===")
    assert "The largest cost is on db1, where the mitigations that all-off removes cost 21% in pgbench" in text
    assert "db2, all-off 7.3% (5.1 to 9.5%) 7.1% (6.2 to 8.1%)" in text
    assert "On db1 and db2, all-off exposes mds, meltdown and spectre_v2." in text
    assert "these mitigations cost 7% to 21% in all 4 cases" in text
    assert "pgbench: tps by clients clients as-is all-off no-pti no-mds 1 302 325 313 308 4 801" in text
    assert "median latency 80.3 µs -15.8 µs" in text
    assert "as-is 12.9% 67.1% 3.0% 0.0% 0.0% 17.0%" in text
    assert "expect about 0.4 false verdicts" in text
    assert "no-pti, where it differs toggles pti=off command line ro quiet pti=off open to meltdown" in text
    assert "labctl run cost -H db1 --seed 7" in text


@pytest.mark.parametrize("width", [40, 80, 200])
def test_nothing_is_wider_than_the_terminal(history, width):
    long = {f"mitigations=auto,nosmt 設定 pti=off pcid=off number={n}": scaled(0.5 + n / 20) for n in range(9)}
    ids = [examples.fleet(history), store(history, runs({"as-is": BASE, **long}, case="a case " * 12))]
    text = report_text([load_summary(history, id) for id in ids], width, charts=True)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "├" in text and "● as-is" in text
    assert all(f"{comparison.relative:.1%}" in text for comparison in load_summary(history, ids[1]).comparisons)


def test_values_agree_with_the_ratio_when_a_round_lacks_one_side(history):
    sides = {"as-is": [1000, 1010, 990, 500], "x": [900, 905, 893]}
    failed = Run("db1", "pgbench", "x", 4, status="failed", error="no server", ended=1)
    id = store(history, [*runs(sides, more=lambda tps: {"latency_us": Metric(1e5 / tps, "lower")}), failed])
    text = report_as_one_line(history, id)
    assert "as-is 1,000 3 100.0% baseline x 899 3 89.9%" in text
    assert "pgbench (tps) 1,000 89.9%" in text
    assert "latency 100 µs +11.2 µs" in text
    assert report_json(load_summary(history, id))["comparisons"][0]["baseline_value"] == pytest.approx(1000, abs=0.1)


def test_a_profile_with_fewer_rounds_than_another_shows_its_own_baseline(history):
    sides = {"as-is": [1000, 1010, 990, 500], "x": [900, 905, 893], "y": [1000, 1010, 990, 500]}
    text = report_as_one_line(history, store(history, runs(sides)), width=100, brief=True)
    assert "as-is 841 4 100.0% baseline x 899 (against 1,000) 3 89.9%" in text
    assert "y 841 4 100.0%" in text
