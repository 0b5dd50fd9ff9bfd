"""The risk of further looks, the advice on rounds, and the stop rule, in seeded simulations."""

from functools import partial

import pytest

from benchmarks import stopping as simulated
from labctl.analysis.repeated_testing import risk_after_extension
from labctl.analysis.stopping import StopRule
from labctl.model.experiment import DEFAULT_RISK
from labctl.reports.blocks import Command
from labctl.reports.sections.next_step import next_step
from tests.reports.examples import BASE, runs, scaled, summary_of

NOISY = [1040, 960, 1030, 950, 1010]


def test_any_number_of_extensions_adds_less_than_a_point_of_risk():
    risks = [DEFAULT_RISK]
    for _ in range(8):
        risks.append(risk_after_extension(risks[-1]))
    assert risks[:4] == [0.05, 0.005, 0.0025, 0.00125]
    assert sum(risks) < 0.06


@pytest.mark.parametrize(
    "method",
    [partial(simulated.extended, total=simulated.doubled), partial(simulated.stopped_at_precision, precision=0.02)],
)
def test_looking_again_rarely_misses_the_truth(method):
    # 6%, and two standard errors of this many trials. Extending at 95% each time would miss about 14%.
    assert simulated.miss_rate(method, cost=0, noise=0.02, trials=800) <= 0.077


@pytest.mark.parametrize(("cost", "noise"), [(0, 0.03), (0.01, 0.02)])
def test_the_advised_rounds_settle_about_four_in_five(cost, noise):
    assert 0.73 <= simulated.settled_rate(cost, noise, trials=250) <= 0.92


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_the_stop_rule_goes_by_the_width_whatever_the_verdict(factor):
    narrow, wide = (summary_of(runs({"as-is": BASE, "ssbd": scaled(factor, values)})) for values in (BASE, NOISY))
    rule = StopRule(0.02)
    assert rule.is_met(narrow.headlines)
    assert not rule.is_met(wide.headlines)
    assert not rule.is_met(narrow.headlines + wide.headlines)
    assert not rule.is_met([])


def test_an_inconclusive_report_gives_the_command_unless_it_cannot_be_run():
    measured = runs({"as-is": BASE, "ssbd": NOISY})
    summary = summary_of(measured, id=14)
    assert next_step(summary)[-1] == Command(f"labctl extend 14 --rounds {summary.headlines[0].rounds_needed - 5}")
    assert "rounds in all would settle it" in next_step(summary_of(measured, imported=True))[-1].text
    assert next_step(summary_of(measured, host={"status": "stopped"})) == []
    assert next_step(summary_of(runs({"as-is": BASE, "ssbd": BASE}))) == []
