import math
import random

import pytest

from labctl.analysis import stats
from labctl.analysis.compare import compare, round_noise
from labctl.experiment.plan.schedule import profile_order
from labctl.model.results import HostState, Metric, Run

BASE = [1000, 1020, 990, 1010, 1005]
SLOW = [905, 930, 880, 925, 900]


def runs(profile, values, metric="tps", better="higher", paired=True, **more):
    more.setdefault("headline", metric)
    return [
        Run("h", "c", profile, number if paired else None, metrics={metric: Metric(value, better)}, **more)
        for number, value in enumerate(values, 1)
    ]


def first_comparison(*sides, **options):
    return compare([run for side in sides for run in side], "a", **options)[0]


@pytest.mark.parametrize(
    ("p", "freedom", "expected"),
    [(0.975, 1, 12.706205), (0.975, 2, 4.302653), (0.975, 4, 2.776445), (0.995, 10, 3.169273), (0.975, 1000, 1.962339)],
)
def test_t_against_the_tables(p, freedom, expected):
    assert stats.t_quantile(p, freedom) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("p", [0.6, 0.99, 0.9999975])
def test_t_against_its_closed_form_for_two_degrees(p):
    assert stats.t_quantile(p, 2) == pytest.approx((2 * p - 1) / math.sqrt(2 * p * (1 - p)))


@pytest.mark.parametrize(
    ("values", "others", "expected", "verdict"),
    [
        (SLOW, 0, (0.903348, 0.889557, 0.917353), "slower"),
        (SLOW, 1, (0.903348, 0.886020, 0.921015), "slower"),
        ([1001, 1018, 991, 1008, 1004], 0, (0.999414, 0.997547, 1.001284), "negligible"),
        ([1040, 960, 1030, 950, 1010], 0, (0.992414, 0.931905, 1.056852), "inconclusive"),
    ],
)
def test_reference_values_from_scipy(values, others, expected, verdict):
    comparison = first_comparison(runs("a", BASE), runs("b", values), runs("c", BASE * others))
    assert (comparison.relative, comparison.low, comparison.high) == pytest.approx(expected, abs=1e-6)
    assert comparison.verdict == verdict


def test_latency_is_inverted():
    comparison = first_comparison(
        *(runs(*side, "us", "lower") for side in (("a", [200, 210, 205, 198, 202]), ("b", [240, 255, 243, 236, 247])))
    )
    assert (comparison.relative, comparison.low, comparison.high) == pytest.approx(
        (0.831401, 0.818219, 0.844796), abs=1e-6
    )
    assert (comparison.verdict, comparison.difference) == ("slower", pytest.approx(41.2))


def test_two_rounds_give_no_interval():
    comparison = first_comparison(runs("a", [100, 100]), runs("b", [50, 50]))
    assert (comparison.relative, comparison.low, comparison.high, comparison.verdict) == (
        pytest.approx(0.5),
        None,
        None,
        "inconclusive",
    )


def test_cost_is_the_protections_whichever_side_is_the_baseline():
    on, off = HostState(protections={"pti": 1}), HostState(protections={"pti": 0})
    slow, fast = [100, 101, 99], [125, 125, 125]
    removing = first_comparison(runs("a", slow, state=on), runs("b", fast, state=off))
    adding = first_comparison(runs("a", fast, state=off), runs("b", slow, state=on))
    assert removing.cost == pytest.approx(0.2, abs=1e-4)
    assert removing.cost_low < removing.cost < removing.cost_high
    assert (adding.cost, adding.cost_low, adding.cost_high) == pytest.approx(
        (removing.cost, removing.cost_low, removing.cost_high)
    )


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("All-Off", 0.2),
        ("mitigations=off", 0.2),
        ("nopti noibrs", 0.2),
        ("no-pti", 0.2),
        ("pti", -0.25),
        ("pti=off pcid=off", -0.25),
    ],
)
def test_imported_runs_go_by_their_names(name, cost):
    assert compare(runs("as-is", [100]) + runs(name, [125]), "as-is")[0].cost == pytest.approx(cost)


def test_cost_is_the_baselines_even_if_a_setting_changes_too():
    mixed = HostState(protections={"pti": 0}, settings={"pcid": "off"})
    comparison = first_comparison(
        runs("a", [100] * 3, state=HostState(protections={"pti": 1})), runs("b", [125] * 3, state=mixed)
    )
    assert comparison.cost == pytest.approx(0.2)


def test_only_the_last_attempt_counts_and_only_complete_pairs():
    again = [
        Run("h", "c", "a", 1, 2, metrics={"tps": Metric(5, "higher")}, headline="tps"),
        Run("h", "c", "b", 1, 2, "failed"),
    ]
    comparison = first_comparison(runs("a", [1, 100, 100, 100]), runs("b", [999, 90, 90, 90]), again)
    assert (comparison.rounds, comparison.relative) == (3, pytest.approx(0.9))


def test_case_without_the_baseline_has_no_comparison():
    assert compare(runs("b", BASE) + runs("c", BASE), "a") == []


@pytest.mark.parametrize(("metric", "base"), [("failed_transactions", [1, 2, 1]), ("waits", [0, 2, 1])])
def test_metric_that_can_be_zero_gets_a_difference(metric, base):
    sides = (("a", base), ("b", [value + 10 for value in base]))
    comparison = first_comparison(*(runs(name, values, metric, "lower", headline="tps") for name, values in sides))
    assert (comparison.relative, comparison.cost, comparison.difference, comparison.verdict) == (
        None,
        None,
        pytest.approx(10),
        "slower",
    )


def test_runs_without_rounds_get_welch():
    comparison = first_comparison(
        runs("a", [math.exp(x) for x in (1, 2, 3)], paired=False),
        runs("b", [math.exp(x) for x in (2, 3, 4)], paired=False),
    )
    # Equal variances and sizes: four degrees of freedom, and a standard error of sqrt(2/3).
    assert (comparison.paired, math.log(comparison.high)) == (False, pytest.approx(1 + 2.776445 * math.sqrt(2 / 3)))


def test_round_noise_is_the_spread_of_the_log_ratios():
    both = runs("a", [100] * 3) + runs("b", [100 * math.exp(change) for change in (-0.1, 0, 0.1)])
    assert round_noise(both, "a") == {"c": pytest.approx(0.1)}


@pytest.mark.parametrize(
    ("profiles", "drift", "outliers", "truth"),
    [("ab", 0, 0, 1), ("ab", 0.01, 0, 1), ("ab", 0.005, 0.05, 1), ("abcde", 0.005, 0.02, 1), ("ab", 0.005, 0.05, 0.9)],
)
def test_false_verdicts_and_coverage_in_simulated_experiments(profiles, drift, outliers, truth):
    chance, trials = random.Random(7), 3000
    misses = false_verdicts = 0
    for seed in range(trials):
        measured = []
        for round in range(1, 7):
            for profile in profile_order(profiles, round, seed):
                noise = chance.gauss(0, 0.02) + chance.gauss(0, 0.01) - 0.2 * (chance.random() < outliers)
                value = 1000 * (1 if profile == "a" else truth) * math.exp(noise - drift * len(measured))
                measured.append(Run("h", "c", profile, round, metrics={"tps": Metric(value, "higher")}, headline="tps"))
        comparisons = compare(measured, "a")
        misses += any(not comparison.low <= truth <= comparison.high for comparison in comparisons)
        false_verdicts += any(
            comparison.verdict == "faster" or (truth == 1 and comparison.verdict == "slower")
            for comparison in comparisons
        )
    # 5%, and two standard errors of this many trials.
    assert false_verdicts / trials <= misses / trials <= 0.058
