"""The simulated mitigation: its values, its real filter, and the profile that `quick` falls back to."""

from dataclasses import replace

import pytest

from labctl.errors import InputError, ProfileFailed
from labctl.experiment.plan.build import make_plan
from labctl.experiment.plan.inspection import HostInspection
from labctl.hosts.facts.read import read_facts
from labctl.model.facts import Facts
from labctl.recipe.loading import load_recipe
from labctl.recipe.model import Recipe
from labctl.toggles.profiles import parse_toggles
from labctl.toggles.runtime.seccomp import SyscallDelays

CAN_HARDEN = Facts(uid=1000, speculation={"Speculation_Store_Bypass": "thread vulnerable"})
NO_CHOICE = replace(CAN_HARDEN, speculation={"Speculation_Store_Bypass": "vulnerable"})
HARDENED = replace(CAN_HARDEN, speculation={"Speculation_Store_Bypass": "globally mitigated"})


@pytest.mark.parametrize(("text", "value"), [("0.2US", "200ns"), ("1000ns", "1us"), ("0ns", "off"), ("0", "off")])
def test_a_delay_has_one_spelling(text, value):
    assert parse_toggles(f"syscall_delay={text}") == {"syscall_delay": value}


@pytest.mark.parametrize(("text", "message"), [("200", "with its unit"), ("1ms", "at most 20us")])
def test_bad_delays(text, message):
    with pytest.raises(InputError, match=message):
        parse_toggles(f"syscall_delay={text}")


async def test_the_filter_is_calibrated_once_and_verified_by_its_effect(local):
    arch, saved_state = (await read_facts(local)).arch, {}
    await SyscallDelays(local, arch).calibrate(["5us"], saved_state)
    calibrated = dict(saved_state)
    resumed = SyscallDelays(local, arch)
    await resumed.calibrate(["5us"], saved_state)
    assert saved_state == calibrated
    await resumed.verify("5us")

    script = ["sh", "-c", "echo started; exec sleep 60"]
    async with local.start(resumed.wrap(script, "5us")) as filtered, local.start(script) as plain:
        await anext(aiter(filtered.lines()))
        await anext(aiter(plain.lines()))
        await resumed.verify_process(filtered.pid)
        with pytest.raises(ProfileFailed, match="does not have the seccomp filter"):
            await resumed.verify_process(plain.pid)


async def test_a_filter_that_does_not_add_its_time_fails_the_profile(local):
    delays = SyscallDelays(local, (await read_facts(local)).arch)
    await delays.calibrate(["20us"], {"syscall_delay 20us": [0, 20_000]})
    with pytest.raises(ProfileFailed, match="now adds"):
        await delays.verify("20us")


@pytest.mark.parametrize(
    ("facts", "requested", "profiles"),
    [
        (CAN_HARDEN, [], ["as-is", "process-hardened"]),
        (NO_CHOICE, [], ["as-is", "simulated-mitigation", "process-hardened"]),
        (HARDENED, [], ["as-is", "simulated-mitigation", "process-hardened"]),
        (NO_CHOICE, ["all-off"], ["as-is", "all-off"]),
    ],
)
def test_quick_simulates_a_mitigation_where_it_cannot_harden(facts, requested, profiles):
    stored = Recipe.from_json(load_recipe("quick", profiles=requested).to_json())
    (host,) = make_plan(stored, [HostInspection("db1", facts)]).hosts
    assert [profile.name for profile in host.profiles] == profiles
    assert any("a simulation" in warning for warning in host.warnings) == (len(profiles) == 3)


def test_no_simulation_is_added_for_an_existing_server_which_could_not_have_it():
    recipe = load_recipe("quick", settings=["server.settings={}", "server.address=/run/postgresql"])
    (host,) = make_plan(recipe, [HostInspection("db1", NO_CHOICE)]).hosts
    assert [profile.name for profile in host.profiles] == ["as-is", "process-hardened"]
    assert not host.refusals
