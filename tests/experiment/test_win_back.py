"""The plans of the recipes that try remedies."""

from labctl.experiment.plan.build import make_plan
from labctl.experiment.plan.inspection import HostInspection
from labctl.recipe.loading import load_recipe
from labctl.recipe.model import Recipe
from tests.toggles.machines import machine


def host_plan(name, **options):
    stored = Recipe.from_json(load_recipe(name, **options).to_json())
    return make_plan(stored, [HostInspection("db1", machine())]).hosts[0]


def test_win_back_keeps_every_protection_and_leaves_out_what_the_host_lacks():
    host = host_plan("win-back", settings=["profiles.performance-governor.governor=none_such"])
    names = [profile.name for profile in host.profiles]
    assert "performance-governor" not in names
    assert {"as-is", "huge-pages", "prepared-statements"} <= set(names)
    assert any(warning.startswith("performance-governor is left out") for warning in host.warnings)
    assert not host.refusals
    assert not host.reboots
    assert not any(profile.exposes for profile in host.changes.profiles)


def test_a_profile_that_is_asked_for_is_refused_and_not_left_out():
    assert host_plan("win-back", profiles=["governor=none_such"]).refusals


def test_set_adds_all_off():
    recipe = load_recipe("win-back", settings=["profiles.all-off.mitigations=off"])
    assert (recipe.profiles[-1].name, recipe.profiles[-1].toggles) == ("all-off", {"mitigations": "off"})


def test_the_plan_warns_if_a_remedy_is_the_baseline_of_all_off():
    def warns(*profiles, settings=()):
        warnings = host_plan("win-back", profiles=profiles, settings=settings).warnings
        return any(warning.startswith("all-off lacks the baseline's workload.protocol") for warning in warnings)

    assert warns("prepared-statements", "all-off")
    assert not warns("as-is", "prepared-statements", "all-off")
    assert not warns("as-is", "all-off", settings=["toggles.workload.protocol=prepared"])


def test_win_back_quick_needs_no_consent():
    host = host_plan("win-back-quick")
    assert not host.needs_consent
    assert not host.refusals
