"""What the screens are fed with."""

import pytest

from labctl.errors import InputError
from labctl.history.store import History
from labctl.recipe.loading import load_recipe
from labctl.tui.state.app_state import AppState, remember
from labctl.tui.state.form import ExperimentForm
from labctl.tui.state.sample_cache import POINTS, SampleCache
from tests.tui.standins import Worker


@pytest.fixture
def history():
    with History() as opened:
        yield opened


def test_a_curve_stays_small_and_whole_however_long_the_run(history):
    worker, curves = Worker(history, cpus=2, run_s=9000), SampleCache(history)
    for seconds in range(250, 3001, 250):
        worker.advance(250)
        curve = curves.curve(history.runs(worker.id)[0])
        assert len(curve) <= 2 * POINTS
        assert curve[0].elapsed_s <= 10
        assert curve[-1].elapsed_s == seconds
    worker.die()


async def test_a_measured_host_is_read_from_the_history_and_not_connected_to(history, worker):
    lab = AppState(history, ["db1"])
    lab.on_screen = True
    lab.refresh()
    assert (lab.scene.host.link, len(lab.scene.host.cores.cpus)) == ("measured", 256)
    assert lab.fleet.views == {}
    worker.end()
    lab.refresh()
    assert (lab.scene.host.link, lab.scene.standing.status) == ("connecting", "done")
    await lab.fleet.close()


async def test_a_change_of_state_under_a_profile_is_logged(history, worker):
    lab = AppState(history, ["db1"])
    lab.refresh()
    worker.advance(12)
    lab.refresh()
    assert "meltdown: Vulnerable → Mitigation: PTI" in [it.text for it in lab.scene.log]


async def test_a_past_run_shows_the_state_that_it_was_measured_in(history, worker):
    worker.end()
    lab = AppState(history, experiment=worker.id)
    for run, state in zip(history.runs(worker.id), ("mitigated", "vulnerable"), strict=False):
        lab.run = run.id
        lab.refresh()
        assert lab.scene.host.facts.vulnerabilities["meltdown"].state == state
        assert run.started <= lab.scene.host.cores.time <= run.ended


async def test_an_experiment_deleted_elsewhere_is_let_go(history, worker):
    worker.end()
    lab = AppState(history, ["db1"], worker.id)
    lab.refresh()
    history.delete(worker.id)
    lab.refresh()
    lab.refresh()
    assert (lab.pinned, lab.scene.standing) == (None, None)


def test_remembering_keeps_what_another_terminal_added(history):
    lab = AppState(history)
    remember(history, add=["db1"])
    lab.add("db2")
    lab.forget("local")
    assert history.remembered_hosts() == ["db1", "db2"]
    with pytest.raises(InputError, match="the only host"):
        lab.forget("db2")


def test_a_draft_is_its_command_line():
    draft = ExperimentForm(("db1",), "quick").with_value("clients", "[1, 4]").with_value("rounds", "4")
    draft = draft.with_profiles(["pti=off pcid=off"])
    assert draft.request().command() == (
        "labctl run quick -H db1 -p as-is -p 'pti=off pcid=off' --set 'clients=[1, 4]' --rounds 4"
    )
    assert draft.with_value("budget", "1h").request().command().endswith("4]' --budget 1h")
    assert draft.with_value("clients", "").with_profiles(["process-hardened"]).request().command() == (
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
    draft = ExperimentForm(("local",), recipe)
    cases = [it.params for it in draft.request().load().cases]
    for it in draft.parameters():
        if it.value:
            assert [case.params for case in draft.with_value(it.key, it.value).request().load().cases] == cases, it


def test_a_saved_recipe_means_the_same_and_replaces_nothing():
    draft = (
        ExperimentForm(("local",)).with_value("duration", "9s").with_value("rounds", "4").with_profiles(["thp=never"])
    )
    draft.save("mine")
    saved, wanted = load_recipe("mine"), draft.request().load()
    assert (saved.cases, saved.profiles, saved.rounds) == (wanted.cases, wanted.profiles, 4)
    for name, complaint in {"mine": "already", "quick": "already", "../up": "give a name"}.items():
        with pytest.raises(InputError, match=complaint):
            draft.save(name)
