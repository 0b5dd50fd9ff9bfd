"""Process toggles on real processes of this machine, as far as its CPU offers them."""

import pytest

from labctl.errors import ProfileFailed, RunFailed
from labctl.hosts.facts.read import read_facts
from labctl.model.results import Profile
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight import run_preflight
from labctl.toggles.runtime.prctl import CONTROLS, wrap
from labctl.toggles.switcher import ProfileSwitcher


async def custody_of(host, toggles):
    facts, profiles = await read_facts(host), [Profile("as-is"), Profile("hard", toggles)]
    found = await run_preflight(host, facts, profiles)
    changes = plan_changes(facts, found, profiles, skip_unsupported=True)
    if not changes.process_toggles or not all(CONTROLS[name].line in facts.speculation for name in toggles):
        pytest.skip(f"this machine lets no process choose {', '.join(toggles)}")
    assert not changes.changes_host
    return ProfileSwitcher(host, facts, found, changes, owner="a test", say=print)


async def verify(custody, argv):
    async with custody.host.start([*argv, "sh", "-c", "echo up; exec sleep 600"]) as job:
        assert await anext(job.lines()) == "up"
        await custody.verify_process(job.pid)


@pytest.mark.parametrize("name", CONTROLS)
@pytest.mark.parametrize("value", ["on", "force"])
async def test_a_process_is_hardened_exactly_under_its_profile(local, name, value):
    async with await custody_of(local, {name: value}) as custody:
        hard = await custody.apply_profile("hard")
        hardening = custody.wrap([])
        await verify(custody, hardening)
        with pytest.raises(ProfileFailed, match=f"{name}: wanted '{CONTROLS[name].texts[value]}', found"):
            await verify(custody, [])
        await custody.check(hard)

        as_is = await custody.apply_profile("as-is")
        await verify(custody, custody.wrap([]))
        with pytest.raises(ProfileFailed, match="not in the state as-is"):
            await verify(custody, hardening)
        assert as_is.only_removes_from(hard)
        assert await custody.restore() == "nothing to restore"


async def test_process_toggles_need_no_root_and_few_commands(remote):
    commands = []
    remote.log = commands.append
    custody = await custody_of(remote, dict.fromkeys(CONTROLS, "on"))
    assert len(commands) == 1
    await custody.apply_profile("hard")
    await verify(custody, custody.wrap([]))
    assert not [it for it in commands if "sudo" in it or "id -u" in it]
    with pytest.raises(RunFailed, match="ended before"):
        await custody.verify_process(2**22 + 1)


async def test_the_wrapper_leaves_arguments_alone(local):
    custody = await custody_of(local, dict.fromkeys(CONTROLS, "on"))
    await custody.apply_profile("hard")
    assert await local.output(custody.wrap(["printf", "[%s]", "-e", "a b", "$x;'", ""])) == "[-e][a b][$x;'][]"
    assert wrap(["a"], {}, "x86_64") == ["a"]
