"""Process toggles on real processes of this machine, as far as its CPU offers them."""

import pytest

from labctl.analysis.exposure import changed_settings, removes_protections
from labctl.errors import ProfileFailed, RunFailed
from labctl.hosts.facts.read import read_facts
from labctl.model.results import Profile
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight import run_preflight
from labctl.toggles.runtime.prctl import CONTROLS, wrap
from labctl.toggles.switcher import ProfileSwitcher


async def switcher_for(host, toggles):
    """Return a switcher between `as-is` and `hardened`. Skip the test if the host lacks these toggles."""
    facts, profiles = await read_facts(host), [Profile("as-is"), Profile("hardened", toggles)]
    preflight = await run_preflight(host, facts, profiles)
    changes = plan_changes(facts, preflight, profiles, skip_unsupported=True)
    if not changes.process_toggles or not all(CONTROLS[name].status_field in facts.speculation for name in toggles):
        pytest.skip(f"this machine lets no process choose {', '.join(toggles)}")
    assert not changes.changes_host
    return ProfileSwitcher(host, facts, preflight, changes, owner="a test", report_progress=print)


async def verify(switcher, argv):
    """Start a process under the wrapper command `argv`, and verify its process toggles."""
    async with switcher.host.start([*argv, "sh", "-c", "echo up; exec sleep 600"]) as job:
        assert await anext(job.lines()) == "up"
        await switcher.verify_process(job.pid)


@pytest.mark.parametrize("name", CONTROLS)
@pytest.mark.parametrize("value", ["on", "force"])
async def test_a_process_is_hardened_exactly_under_its_profile(local, name, value):
    async with await switcher_for(local, {name: value}) as switcher:
        hardened = await switcher.apply_profile("hardened")
        hardening = switcher.wrap([])
        await verify(switcher, hardening)
        with pytest.raises(ProfileFailed, match=f"{name}: wanted '{CONTROLS[name].status_by_value[value]}', found"):
            await verify(switcher, [])
        await switcher.check_profile_holds()

        as_is = await switcher.apply_profile("as-is")
        await verify(switcher, switcher.wrap([]))
        with pytest.raises(ProfileFailed, match="not in the state as-is"):
            await verify(switcher, hardening)
        assert removes_protections(as_is, hardened) and not changed_settings(as_is, hardened)
        assert str(await switcher.restore()) == "nothing to restore"


async def test_process_toggles_need_no_root_and_few_commands(remote):
    commands = []
    remote.log = commands.append
    switcher = await switcher_for(remote, dict.fromkeys(CONTROLS, "on"))
    assert len(commands) == 1
    await switcher.apply_profile("hardened")
    await verify(switcher, switcher.wrap([]))
    assert not [command for command in commands if "sudo" in command or "id -u" in command]
    with pytest.raises(RunFailed, match="ended before"):
        await switcher.verify_process(2**22 + 1)


async def test_the_wrapper_leaves_arguments_alone(local):
    switcher = await switcher_for(local, dict.fromkeys(CONTROLS, "on"))
    await switcher.apply_profile("hardened")
    assert await local.output(switcher.wrap(["printf", "[%s]", "-e", "a b", "$x;'", ""])) == "[-e][a b][$x;'][]"
    assert wrap(["a"], {}, "x86_64") == ["a"]
