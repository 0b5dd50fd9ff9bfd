"""The state that the screens show."""

import pytest

from labctl.errors import InputError
from labctl.history.store import History
from labctl.operations.remembered_hosts import remember_hosts
from labctl.recipe.loading import load_recipe
from labctl.tui.state.app_state import AppState
from labctl.tui.state.form import ExperimentForm
from labctl.tui.state.sample_cache import CURVE_POINTS, SampleCache
from tests.tui.standins import Worker


@pytest.fixture
def history():
    with History() as opened:
        yield opened


def test_a_curve_stays_small_and_complete_however_long_the_run(history):
    worker, curves = Worker(history, cpus=2, run_s=9000), SampleCache(history)
    for seconds in range(250, 3001, 250):
        worker.advance(250)
        curve = curves.curve(history.runs(worker.id)[0])
        assert len(curve) <= 2 * CURVE_POINTS
        assert curve[0].elapsed_s <= 10
        assert curve[-1].elapsed_s == seconds
    worker.die()


async def test_a_measured_host_is_read_from_the_history_and_not_connected_to(history, worker):
    state = AppState(history, ["db1"])
    state.ssh_allowed = True
    state.refresh()
    assert (state.snapshot.host.source, len(state.snapshot.host.cores.cpus)) == ("measured", 256)
    assert state.monitor.views == {}
    worker.end()
    state.refresh()
    assert (state.snapshot.host.source, state.snapshot.experiment_view.status) == ("connecting", "done")
    await state.monitor.close()


async def test_a_change_of_state_under_a_profile_is_logged(history, worker):
    state = AppState(history, ["db1"])
    state.refresh()
    worker.advance(12)
    state.refresh()
    assert "meltdown: Vulnerable → Mitigation: PTI" in [line.text for line in state.snapshot.log]


async def test_a_past_run_shows_the_state_that_it_was_measured_in(history, worker):
    worker.end()
    state = AppState(history, experiment=worker.id)
    for run, expected in zip(history.runs(worker.id), ("mitigated", "vulnerable"), strict=False):
        state.selected_run = run.id
        state.refresh()
        assert state.snapshot.host.facts.vulnerabilities["meltdown"].state == expected
        assert run.started <= state.snapshot.host.cores.time <= run.ended


async def test_an_experiment_deleted_elsewhere_is_no_longer_watched(history, worker):
    worker.end()
    state = AppState(history, ["db1"], worker.id)
    state.refresh()
    history.delete(worker.id)
    state.refresh()
    state.refresh()
    assert (state.watched_id, state.snapshot.experiment_view) == (None, None)


def test_remembering_keeps_what_another_terminal_added(history):
    state = AppState(history)
    remember_hosts(history, ["db1"])
    state.add_host("db2")
    state.forget_host("local")
    assert history.remembered_hosts() == ["db1", "db2"]
    with pytest.raises(InputError, match="the only host"):
        state.forget_host("db2")


def test_a_form_gives_the_equivalent_command():
    form = ExperimentForm(("db1",), "quick").with_value("clients", "[1, 4]").with_value("rounds", "4")
    form = form.with_profiles(["pti=off pcid=off"])
    assert form.request().command() == (
        "labctl run quick -H db1 -p as-is -p 'pti=off pcid=off' --set 'clients=[1, 4]' --rounds 4"
    )
    assert form.with_value("budget", "1h").request().command().endswith("4]' --budget 1h")
    assert form.with_value("clients", "").with_profiles(["process-hardened"]).request().command() == (
        "labctl run quick -H db1 --rounds 4"
    )


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [("duration", "5 minuts", "5 minutes"), ("rounds", "many", "whole number"), ("clinets", "4", "'clients'")],
)
def test_a_bad_value_is_refused_with_its_cause(key, value, complaint):
    with pytest.raises(InputError, match=complaint):
        ExperimentForm(("local",)).with_value(key, value)


@pytest.mark.parametrize("recipe", ["quick", "cost", "syscall"])
def test_each_listed_parameter_can_be_set_to_what_it_shows(recipe):
    form = ExperimentForm(("local",), recipe)
    cases = [case.params for case in form.request().load().cases]
    for parameter in form.parameters():
        if parameter.value:
            assert [
                case.params for case in form.with_value(parameter.key, parameter.value).request().load().cases
            ] == cases, parameter


def test_a_saved_recipe_means_the_same_and_replaces_nothing():
    form = (
        ExperimentForm(("local",)).with_value("duration", "9s").with_value("rounds", "4").with_profiles(["thp=never"])
    )
    form.save("mine")
    saved, wanted = load_recipe("mine"), form.request().load()
    assert (saved.cases, saved.profiles, saved.rounds) == (wanted.cases, wanted.profiles, 4)
    for name, complaint in {"mine": "already", "quick": "already", "../up": "give a name"}.items():
        with pytest.raises(InputError, match=complaint):
            form.save(name)
