"""Saving, writing, reading back and restoring runtime settings on the stand-in host.

The tests in tests/vm do the same on a real kernel.
"""

import asyncio

import pytest

from labctl.analysis.exposure import changed_settings, removes_protections
from labctl.errors import HostError, NotRestored, ProfileFailed
from labctl.hosts.facts.read import CPU, read_facts
from labctl.hosts.lock import host_lock
from labctl.model.facts import RECORD
from labctl.operations.apply import apply_toggles, plan_apply
from labctl.operations.clean import list_stored_data
from labctl.reports.consent import apply_consent
from labctl.reports.render.text import as_text
from labctl.toggles.restore import lease
from labctl.toggles.restore.install import install_script
from labctl.toggles.restore.record import UNDO, RestoreRecord, record_of, unrestored_notice
from labctl.toggles.restore.restore import NOTHING_TO_RESTORE, RESTORED, restore_host
from labctl.toggles.runtime.settings import DEBUGFS
from tests.toggles.machines import THP
from tests.toggles.stand_in import switcher_for

EVERY_SETTING = "smt=off governor=performance turbo=off thp=never hugepages=64MB"


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.05)


async def test_settings_are_written_and_each_file_gets_its_own_value_back(rhel8):
    rhel8.write({f"{CPU}/cpu3/online": "0"})
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "as-is", EVERY_SETTING)
    state = await switcher.apply_profile(EVERY_SETTING)
    assert {
        "governor": "performance",
        "turbo": "off",
        "thp": "never",
        "hugepages": "32",
    }.items() <= state.settings.items()
    assert rhel8.read(f"{CPU}/smt/active") == "0"
    assert (await switcher.apply_profile("as-is")).settings["governor"] == "powersave, schedutil"
    await switcher.apply_profile(EVERY_SETTING)
    assert await switcher.restore() == RESTORED
    assert (rhel8.tree(), rhel8.boots) == (before, [])


async def test_rhel_7_switches_pti_and_ibrs_without_a_reboot(rhel7):
    before = rhel7.tree()
    switcher = await switcher_for(rhel7, "as-is", "pti=off retpoline=off", "ibrs=on")
    as_is, off = await switcher.apply_profile("as-is"), await switcher.apply_profile("pti=off retpoline=off")
    assert (removes_protections(off, as_is), changed_settings(off, as_is), off.exposed) == (True, {}, ("meltdown",))
    assert not (await switcher.apply_profile("ibrs=on")).same_as(as_is)
    assert [rhel7.read(f"{DEBUGFS}/{name}_enabled") for name in ("pti", "ibrs", "retp")] == ["1", "1", "0"]
    assert await restore_host(rhel7, print) == RESTORED
    assert (rhel7.tree(), rhel7.boots) == (before, [])


async def test_a_setting_that_reads_back_differently_fails_the_profile(rhel8):
    switcher = await switcher_for(rhel8, "hugepages=2000")
    with pytest.raises(ProfileFailed, match="wanted 2000 in /proc/sys/vm/nr_hugepages, found 999"):
        await switcher.apply_profile("hugepages=2000")


async def test_a_change_or_a_reboot_during_a_run_is_noticed_and_the_profile_can_be_applied_again(rhel8):
    rhel8.write({"/proc/sys/vm/nr_hugepages": "7"})
    switcher = await switcher_for(rhel8, "thp=never")
    state = await switcher.apply_profile("thp=never")
    await switcher.check_profile_holds()
    rhel8.write({THP: "[always] never"})
    with pytest.raises(ProfileFailed, match="enabled went from"):
        await switcher.check_profile_holds()
    rhel8.boot()
    with pytest.raises(ProfileFailed, match="it has rebooted"):
        await switcher.check_profile_holds()
    assert "has rebooted since" in unrestored_notice("rhel", await read_facts(rhel8))
    assert await switcher.apply_profile("thp=never") == state


async def test_what_an_admin_changes_meanwhile_is_left_alone(rhel8):
    switcher = await switcher_for(rhel8, "thp=never")
    await switcher.apply_profile("thp=never")
    rhel8.write({"/proc/sys/vm/nr_hugepages": "7"})
    assert await switcher.restore() == RESTORED
    assert rhel8.read("/proc/sys/vm/nr_hugepages") == "7"


async def test_the_record_keeps_others_off_the_host_and_its_owner_takes_it_over(rhel8):
    owner = 'o\'brien "$HOME" (experiment 1)'
    first, resumed = [await switcher_for(rhel8, "thp=never", owner=owner) for _ in range(2)]
    other, unchanging = await switcher_for(rhel8, "turbo=off", owner="bo"), await switcher_for(rhel8, "as-is")
    await first.apply_profile("thp=never")
    for switcher in (other, unchanging):
        with pytest.raises(HostError, match=r"rhel is not restored: o'brien .* set thp=never, with a lease until"):
            await switcher.apply_profile(switcher.changes.profiles[0].name)
        await switcher.restore()
    with pytest.raises(NotRestored, match="labctl restore rhel"):
        await list_stored_data(rhel8)
    assert "[never]" in rhel8.read(THP)
    assert await resumed.restore() == RESTORED
    assert "[always]" in rhel8.read(THP)


async def test_a_restore_that_does_not_hold_keeps_the_record(rhel8):
    switcher = await switcher_for(rhel8, "thp=never")
    await switcher.apply_profile("thp=never")
    async with host_lock(rhel8, "ann (experiment 1)"):
        with pytest.raises(NotRestored, match="in use by ann"):
            await restore_host(rhel8, print)
    rhel8.write({"stuck": ""})
    with pytest.raises(NotRestored, match=r"thp: wanted always in .* found never"):
        await switcher.restore()
    rhel8.path("stuck").unlink()
    assert await restore_host(rhel8, print) == RESTORED
    assert await restore_host(rhel8, print) == NOTHING_TO_RESTORE


async def test_nothing_changes_where_the_record_and_lease_cannot_be_written(rhel8):
    before = rhel8.tree()
    for folder in ("/var/lib", "/etc"):
        switcher = await switcher_for(rhel8, "thp=never")
        rhel8.path(folder).chmod(0o555)
        with pytest.raises(HostError, match=r"can't leave the record.*Permission denied"):
            await switcher.apply_profile("thp=never")
        await switcher.restore()
        rhel8.path(folder).chmod(0o755)
        assert rhel8.tree() == before


async def test_the_record_of_a_host_with_1024_cpus_is_not_too_long_to_write(rhel8):
    rhel8.write({f"{CPU}/cpufreq/policy{cpu}/scaling_governor": "performance" for cpu in range(1024)})
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "thp=never")
    await switcher.apply_profile("thp=never")
    assert await switcher.restore() == RESTORED
    assert rhel8.tree() == before


async def test_an_install_script_that_arrives_in_part_does_nothing(rhel8):
    before = rhel8.tree()
    script = install_script(RestoreRecord(owner="ann"), None, 60, 65534)
    result = await rhel8.run(["sh"], stdin=script[: script.rindex("chown")], check=False)
    assert (result.status, rhel8.tree()) == (2, before)


@pytest.mark.parametrize(("text", "by_its_owner"), [('{"owner', False), ("", False), ("", True)])
async def test_a_damaged_record_still_restores(rhel8, text, by_its_owner):
    before = rhel8.tree()
    switcher, other = [await switcher_for(rhel8, "thp=never") for _ in range(2)]
    await switcher.apply_profile("thp=never")
    rhel8.stop_lease()
    rhel8.path(RECORD).write_text(text)
    assert "can't be read" in unrestored_notice("rhel", await read_facts(rhel8))
    with pytest.raises(NotRestored, match="can't be read"):
        await other.restore()
    assert (await (switcher.restore() if by_its_owner else restore_host(rhel8, print))).text.startswith("restored")
    assert rhel8.tree() == before


@pytest.mark.parametrize("systemd", [True, False])
async def test_a_lease_that_runs_out_undoes_the_change_and_leaves_nothing(rhel7, systemd):
    if not systemd:
        rhel7.path("/run/systemd/system").rmdir()
    before = rhel7.tree()
    switcher = await switcher_for(rhel7, "pti=off", lease_s=120)
    await switcher.apply_profile("pti=off")
    assert await lease.renew(rhel7, 1)
    await until(lambda: not rhel7.path(UNDO).parent.exists())
    assert rhel7.tree() == before
    assert not await lease.renew(rhel7, 1)
    assert await switcher.restore() == RESTORED


async def test_the_lease_is_renewed_within_the_block_and_outlasts_a_lost_link(rhel8, monkeypatch):
    monkeypatch.setattr("labctl.toggles.switcher._LONGEST_RENEWAL_INTERVAL_S", 0.05)
    switcher, commands = await switcher_for(rhel8, "thp=never"), []
    rhel8.log = commands.append
    async with switcher:
        await switcher.apply_profile("thp=never")
        await rhel8.close()
        commands.clear()
        await until(lambda: commands.count("renew the lease") >= 3)
    commands.clear()
    await asyncio.sleep(0.3)
    assert (commands, "[never]" in rhel8.read(THP)) == ([], True)


async def test_apply_lasts_as_long_as_asked_and_a_failed_one_is_undone(rhel8):
    before = rhel8.tree()
    with pytest.raises(ProfileFailed, match="found 999"):
        await apply_toggles(rhel8, await plan_apply(rhel8, {"thp": "never", "hugepages": "2000"}), print)
    assert rhel8.tree() == before
    plan = await plan_apply(rhel8, {"thp": "never"}, for_s=8 * 3600)
    assert "Logged in: ann." in as_text(apply_consent(plan.host_name, plan.changes, plan.preflight), 1000)
    applied = await apply_toggles(rhel8, plan, print)
    async with asyncio.timeout(90):
        while record_of(await read_facts(rhel8)).expires < applied.expires - 60:
            await asyncio.sleep(0.05)
    with pytest.raises(NotRestored, match="set thp=never"):
        await plan_apply(rhel8, {"turbo": "off"})
