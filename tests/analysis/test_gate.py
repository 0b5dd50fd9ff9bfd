from dataclasses import replace

import pytest

from labctl.analysis.gate import check_max_cost
from labctl.errors import Exit
from labctl.model.results import HostState, Run
from tests.reports.examples import AS_IS, BASE, STATES, runs, scaled, summary_of, toggle_plan

SLOWER = [905, 930, 880, 925, 900]


def with_states(measured, states):
    return [replace(run, state=states.get(run.profile, run.state)) for run in measured]


@pytest.mark.parametrize(
    ("limit", "status", "reason"),
    [
        (0.05, Exit.TOO_COSTLY, "a headline cost is surely above 5%: ssbd in pgbench on db1."),
        (0.10, Exit.UNDECIDED, "within 10%: the cost of ssbd in pgbench on db1 may be higher."),
        (0.12, Exit.DONE, "every headline cost is within 12%."),
    ],
)
def test_the_whole_interval_is_judged(limit, status, reason):
    result = check_max_cost(summary_of(runs({"as-is": BASE, "ssbd": SLOWER})), limit)
    assert result.exit_status == status
    assert result.reason.endswith(reason)


@pytest.mark.parametrize(
    ("sides", "fields", "reason"),
    [
        ({"as-is": BASE}, {}, "nothing was compared"),
        ({"as-is": BASE, "ssbd": SLOWER}, {"recipe": {"cases": [{}, {}]}}, "a comparison is missing on db1"),
        ({"as-is": BASE[:4], "ssbd": SLOWER[:3]}, {"rounds": 4}, "only 3 of 4 rounds have a value for both sides"),
        ({"as-is": BASE[:2], "ssbd": SLOWER[:2]}, {"rounds": 2}, "has no interval"),
    ],
)
def test_what_was_not_measured_does_not_pass(sides, fields, reason):
    result = check_max_cost(summary_of(runs(sides), **fields), 0.5)
    assert result.exit_status == Exit.UNDECIDED
    assert reason in result.reason


def test_a_profile_whose_runs_all_failed_does_not_pass():
    measured = [*runs({"as-is": BASE, "ssbd": BASE}), Run("db1", "pgbench", "broken", 1, status="failed", ended=1)]
    assert check_max_cost(summary_of(measured), 0.5).exit_status == Exit.UNDECIDED


def test_removed_protections_fail_even_if_a_setting_changes_too():
    states = {
        "as-is": replace(AS_IS, settings={"pcid": "off"}),
        "all-off": replace(STATES["all-off"], settings={"pcid": "on"}),
    }
    measured = with_states(runs({"as-is": BASE, "all-off": scaled(1.25)}), states)
    assert check_max_cost(summary_of(measured), 0.05).exit_status == Exit.TOO_COSTLY


@pytest.mark.parametrize(
    ("state", "factor", "status"),
    [
        (HostState(protections={"pti": 0, "ssbd": 1}), 1.25, Exit.UNDECIDED),
        (HostState(protections={"pti": 0, "ssbd": 1}), 0.8, Exit.TOO_COSTLY),
        (HostState(protections={"pti": 0, "ssbd": 1}), 1.01, Exit.DONE),
        (HostState(protections={"pti": 0}, settings={"thp": "never"}), 0.8, Exit.UNDECIDED),
        (HostState(protections={"pti": 0}), 0.8, Exit.DONE),
        (HostState(protections={"pti": 1}, settings={"thp": "never"}), 1.25, Exit.DONE),
    ],
)
def test_another_change_cannot_hide_the_cost_of_a_removed_protection(state, factor, status):
    states = {"as-is": HostState(protections={"pti": 1}), "other": state}
    measured = with_states(runs({"as-is": BASE, "other": scaled(factor)}), states)
    assert check_max_cost(summary_of(measured), 0.05).exit_status == status


@pytest.mark.parametrize("lost_by", ["as-is", "process-hardened"])
def test_a_dropped_toggle_does_not_pass(lost_by):
    plan = {"profiles": [{"name": lost_by, "toggles": [toggle_plan("process_stibp", "on", "unsupported")]}]}
    within = summary_of(runs({"as-is": BASE, "process-hardened": BASE}), host={"plan": plan})
    result = check_max_cost(within, 0.05)
    assert result.exit_status == Exit.UNDECIDED
    assert f"{lost_by} ran without process_stibp=on, which db1 does not support" in result.reason

    above = summary_of(runs({"as-is": BASE, "process-hardened": SLOWER}), host={"plan": plan})
    assert check_max_cost(above, 0.05).exit_status == Exit.TOO_COSTLY


@pytest.mark.parametrize("values", [BASE, SLOWER])
def test_toggles_that_changed_nothing_give_no_decision(values):
    measured = with_states(runs({"as-is": BASE, "no-pti": values}), {"no-pti": replace(AS_IS, toggles={"pti": "off"})})
    result = check_max_cost(summary_of(measured), 0.05)
    assert result.exit_status == Exit.UNDECIDED
    assert "no-pti in pgbench on db1 does not count, because its toggles changed nothing" in result.reason


def test_a_deliberate_measurement_of_noise_can_pass():
    assert check_max_cost(summary_of(runs({"as-is": BASE, "as-is#2": BASE})), 0.05).exit_status == Exit.DONE
