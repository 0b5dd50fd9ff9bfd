"""One-shot boots through RHEL's GRUB, and reboots that go wrong, on the stand-in host."""

import asyncio

import pytest

from labctl.errors import HostError, HostKeyError, NotRestored, ProfileFailed, Unreachable
from labctl.hosts.facts.read import read_facts
from labctl.hosts.retry import LoginRefused, ReconnectFailed
from labctl.model.facts import RECORD
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight import run_preflight
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import UNDO
from labctl.toggles.restore.restore import RESTORED, RestoreOutcome, restore_host
from tests.support.processes import wait_until
from tests.toggles.machines import BASE, profiles
from tests.toggles.stand_in import BOOT_ID, RHEL8, bls_entry, switcher_for

GRUBENV = "/boot/grub2/grubenv"
OLDER, NEWER = "4.18.0-80.el8.x86_64", "4.18.0-999.el8.x86_64"


def failing(error):
    """Return a function for `before_boot` that makes one connection fail."""

    def fail():
        raise error

    return fail


async def test_every_profile_is_booted_once_and_the_default_is_untouched(rhel8):
    rhel8.write({"/proc/sys/vm/nr_hugepages": "7"})
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "as-is", "pti=off thp=never")
    states = [await switcher.apply_profile(name) for name in ("as-is", "as-is", "pti=off thp=never")]
    assert [state.cmdline for state in states] == [BASE, BASE, f"{BASE} nopti"]
    settings = [(state.settings["thp"], state.settings["hugepages"]) for state in states[1:]]
    assert settings == [("always", "7"), ("never", "7")]
    assert rhel8.boots[0].endswith("labctl-lease.service panic=10 rd.shell=0 rd.emergency=reboot rd.timeout=600")
    assert len(list(rhel8.path("/boot/loader/entries").iterdir())) == 1
    assert await switcher.restore() == RESTORED
    assert (rhel8.tree(), len(rhel8.boots)) == (before, 4)


async def test_rhel_7_is_booted_through_custom_cfg_whose_own_text_stays(rhel7):
    rhel7.path("/boot/grub2/custom.cfg").write_text("# no newline at the end")
    before = rhel7.tree()
    switcher = await switcher_for(rhel7, "pcid=off pti=off")
    state = await switcher.apply_profile("pcid=off pti=off")
    assert (state.cmdline, state.protections["pti"]) == (f"{BASE} nopcid", 0)
    assert await restore_host(rhel7, print) == RESTORED
    assert rhel7.tree() == before


async def test_restore_reports_a_default_kernel_that_was_updated_meanwhile(rhel8):
    rhel8.write({f"/boot/loader/entries/abc-{OLDER}.conf": bls_entry(OLDER)})
    switcher = await switcher_for(rhel8, "kernel=4.18.0-80")
    assert (await switcher.apply_profile("kernel=4.18.0-80")).kernel == OLDER
    rhel8.kernel = NEWER
    assert await switcher.restore() == RestoreOutcome(
        f"restored, on a newer kernel ({NEWER}, was {RHEL8})", needs_attention=True
    )


@pytest.mark.parametrize(("parameter", "message"), [("nopti", "pti: wanted"), ("labctl.boot=1", "taken them over")])
async def test_a_default_that_comes_back_unprotected_is_not_restored(rhel8, parameter, message):
    switcher = await switcher_for(rhel8, "pti=off")
    await switcher.apply_profile("pti=off")
    rhel8.write({GRUBENV: rhel8.read(GRUBENV) + f" {parameter}"})
    with pytest.raises(NotRestored, match=message):
        await switcher.restore()
    assert rhel8.path(RECORD).exists()


async def test_a_boot_that_falls_back_to_the_default_entry_fails_the_profile(rhel8):
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "pti=off")
    rhel8.failing_boots = 1
    with pytest.raises(ProfileFailed, match="fell back to its default entry"):
        await switcher.apply_profile("pti=off")
    assert await switcher.restore() == RESTORED
    assert (rhel8.tree(), len(rhel8.boots)) == (before, 1)


async def test_an_entry_that_would_become_the_default_is_removed(rhel8):
    rhel8.write({"default-moves": ""})
    with pytest.raises(ProfileFailed, match="would become the default"):
        await (await switcher_for(rhel8, "pti=off")).apply_profile("pti=off")
    assert (len(list(rhel8.path("/boot/loader/entries").iterdir())), rhel8.boots) == (1, [])


async def test_only_a_valid_new_boot_id_ends_the_wait(rhel8):
    switcher = await switcher_for(rhel8, "pti=off")
    rhel8.login.prompter, asked = object(), []
    rhel8.before_boot = [
        lambda: asked.append(rhel8.login.prompter),  # it still answers from the old boot
        lambda: rhel8.write({BOOT_ID: ""}),
        lambda: rhel8.write({BOOT_ID: "System is going down"}),
        failing(Unreachable("the connection was refused")),
    ]
    assert (await switcher.apply_profile("pti=off")).vulnerabilities["meltdown"] == "Vulnerable"
    assert (rhel8.before_boot, asked) == ([], [None])
    assert rhel8.login.prompter


async def test_logins_that_are_refused_during_a_boot_are_tried_again(rhel8, monkeypatch):
    monkeypatch.setattr("labctl.hosts.retry.REFUSAL_PAUSES_S", (0, 0, 0))
    switcher = await switcher_for(rhel8, "pti=off")
    rhel8.before_boot = [failing(LoginRefused("the login was refused"))] * 3
    assert (await switcher.apply_profile("pti=off")).vulnerabilities["meltdown"] == "Vulnerable"


async def test_after_four_refused_logins_neither_the_wait_nor_the_restore_tries_a_fifth(rhel8, monkeypatch):
    monkeypatch.setattr("labctl.hosts.retry.REFUSAL_PAUSES_S", (0, 0, 0))
    switcher = await switcher_for(rhel8, "pti=off")
    rhel8.before_boot = [failing(LoginRefused("the login was refused"))] * 10
    with pytest.raises(ReconnectFailed, match="the login was refused"):
        await switcher.apply_profile("pti=off")
    with pytest.raises(NotRestored, match=r"the login was refused.*its lease undoes the change"):
        await switcher.restore()
    assert len(rhel8.before_boot) == 10 - 4


async def test_a_changed_host_key_stops_the_wait_at_once(rhel8):
    switcher = await switcher_for(rhel8, "pti=off")
    rhel8.before_boot = [failing(HostKeyError("its host key has changed"))] * 2
    with pytest.raises(HostKeyError):
        await switcher.apply_profile("pti=off")
    with pytest.raises(NotRestored, match="host key has changed"):
        await switcher.restore()


@pytest.mark.parametrize(
    ("action", "message"), [(failing(Unreachable("silence")), "from its console"), (lambda: None, "the same boot")]
)
async def test_the_wait_has_a_deadline(rhel8, monkeypatch, action, message):
    switcher = await switcher_for(rhel8, "pti=off")
    await switcher.apply_profile("pti=off")
    monkeypatch.setenv("LABCTL_BOOT_TIMEOUT", "0s")
    rhel8.before_boot = [action]
    with pytest.raises(NotRestored, match=message):
        await restore_host(rhel8, print)


async def test_a_restore_after_a_stop_in_mid_reboot_waits_for_that_boot(rhel8):
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "pti=off")
    applying = asyncio.create_task(switcher.apply_profile("pti=off"))
    rhel8.before_boot = [applying.cancel]
    await asyncio.wait([applying])
    assert await switcher.restore() == RESTORED
    assert (rhel8.tree(), ["nopti" in cmdline for cmdline in rhel8.boots]) == (before, [True, False])


async def test_a_reboot_waits_for_a_running_package_manager(rhel8):
    messages = []
    rhel8.write({"/proc/77/comm": "dnf", "/proc/78/comm": "postmaster"})
    switcher = await switcher_for(rhel8, "pti=off", report_progress=messages.append)
    applying = asyncio.create_task(switcher.apply_profile("pti=off"))
    while not messages and not applying.done():
        await asyncio.sleep(0.05)
    assert (messages, "next_entry" in rhel8.read(GRUBENV)) == (["waiting for dnf to end before the reboot"], False)
    rhel8.path("/proc/77/comm").unlink()
    await applying
    assert (await run_preflight(rhel8, await read_facts(rhel8), None)).databases == ("PostgreSQL",)


async def test_the_undo_script_needs_no_labctl_and_reboots_only_once(rhel8):
    before = rhel8.tree()
    await (await switcher_for(rhel8, "pti=off")).apply_profile("pti=off")
    await rhel8.run(["sh", UNDO])
    rhel8.path("rebooting").unlink()
    with pytest.raises(HostError, match="not quite as it was found"):
        await rhel8.run(["sh", UNDO])
    assert not rhel8.path("rebooting").exists()
    rhel8.boot()
    assert "as it was found" in await rhel8.output(["sh", UNDO, "finish"])
    assert rhel8.tree() == before


async def test_the_undo_script_reboots_a_host_whose_disk_is_read_only(rhel8):
    await (await switcher_for(rhel8, "pti=off")).apply_profile("pti=off")
    rhel8.path(UNDO).parent.chmod(0o555)
    await rhel8.run(["sh", UNDO])
    assert rhel8.path("rebooting").exists()
    rhel8.path(UNDO).parent.chmod(0o755)


async def test_a_lease_that_finds_no_undo_script_still_reboots_into_the_default_entry(rhel8):
    await (await switcher_for(rhel8, "pti=off")).apply_profile("pti=off")
    rhel8.path(UNDO).unlink()
    assert await lease.renew(rhel8, 1)
    await asyncio.to_thread(wait_until, rhel8.path("rebooting").exists)
    await rhel8.connect()
    assert rhel8.boots[-1].endswith(BASE)


async def test_grubenv_on_lvm_is_refused_without_kexec(rhel8, monkeypatch):
    monkeypatch.setenv("LABCTL_BOOT", "loader")
    rhel8.write({"layers": "lvm"})
    facts = await read_facts(rhel8)
    preflight = await run_preflight(rhel8, facts, None)
    [refusal] = plan_changes(facts, preflight, profiles("pti=off"), skip_unsupported=False).refusals
    assert "can't write its grubenv on lvm" in refusal
