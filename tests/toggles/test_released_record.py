"""A host that one release has changed can be restored by any other.

Each folder in `released/` holds the files that commit 4b4f686 wrote or changed on the stand-in host. Never edit them.
"""

import json
import re
from pathlib import Path

import pytest

from labctl.hosts.facts.read import read_facts
from labctl.model.facts import RECORD
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import RestoreRecord, unrestored_notice
from labctl.toggles.restore.restore import RESTORED, restore_host
from tests.toggles.stand_in import BOOT_ID, switcher_for

RELEASED = Path(__file__).with_name("released")
OWNER = "ann@laptop (experiment 1)"
FIRST_BOOT = "11111111-1111-1111-1111-111111111111"
# In `armed`, the controller died after it had selected the boot entry and before the host rebooted.
CHANGES = {
    "runtime": ("rhel8", "smt=off governor=performance turbo=off thp=never hugepages=64MB"),
    "boot": ("rhel8", "pti=off thp=never"),
    "armed": ("rhel7", "pcid=off"),
}


@pytest.fixture(params=CHANGES)
def change(request):
    """The name of a change, an unchanged host for it, and its profile."""
    fixture, profile = CHANGES[request.param]
    host = request.getfixturevalue(fixture)
    host.write({BOOT_ID: FIRST_BOOT})
    return request.param, host, profile


def released_files(name):
    folder = RELEASED / name
    return {f"/{path.relative_to(folder)}": path.read_text() for path in folder.rglob("*") if path.is_file()}


async def lay_released_change(host, name):
    """Put the host in the state in which the release left it, with the release's lease running."""
    host.write({path: host.redirect(text).removesuffix("\n") for path, text in released_files(name).items()})
    await host.run("systemctl restart labctl-lease.service; until [ -p /run/labctl-lease ]; do sleep 0.1; done")


async def test_restore_undoes_a_change_that_the_release_made(change):
    name, host, profile = change
    before = host.tree()
    await lay_released_change(host, name)
    assert f"{OWNER} set {profile}, with a lease until" in unrestored_notice("rhel", await read_facts(host))
    assert await lease.renew(host, 600)
    assert await restore_host(host, print) == RESTORED
    assert (host.tree(), len(host.boots)) == (before, 1 if name == "boot" else 0)


async def test_a_resumed_experiment_takes_over_the_record_that_the_release_wrote(change):
    name, host, profile = change
    before = host.tree()
    switcher = await switcher_for(host, profile, owner=OWNER)
    await lay_released_change(host, name)
    await switcher.apply_profile(profile)
    assert await switcher.restore() == RESTORED
    assert host.tree() == before


async def test_a_change_leaves_the_files_and_the_record_that_the_release_left(change):
    name, host, profile = change
    await (await switcher_for(host, profile, owner=OWNER)).apply_profile(profile)
    released = released_files(name)
    written = {f"/{path.relative_to(host.root)}" for path in host.root.rglob("*") if path.is_file()}
    assert {path for path in written if "labctl" in path} == {path for path in released if "labctl" in path}

    def without_expiry(text):
        return re.sub(r'(?m)^"expires": \d+,$', "", text.strip(), count=1)

    assert without_expiry(host.read(RECORD)) == without_expiry(host.redirect(released[RECORD]))
    for unit in (path for path in released if path.endswith(".service")):
        directives = [line for line in host.read(unit).splitlines() if not line.startswith("#")]
        assert directives == host.redirect(released[unit]).splitlines()


async def test_the_commands_that_the_release_restores_with_still_work(rhel8):
    before = rhel8.tree()
    await (await switcher_for(rhel8, "pti=off thp=never")).apply_profile("pti=off thp=never")
    assert re.search(r" labctl\.boot=[0-9a-f]{8} systemd\.wants=labctl-lease\.service ", rhel8.boots[0])
    await rhel8.run("[ -p /run/labctl-lease ] && echo 600 >/run/labctl-lease")
    undo = ["sh", "/var/lib/labctl-change/undo"]
    usage = await rhel8.run([*undo, "help"], check=False)
    assert (usage.status, "[disarm | knobs | busy | finish | forget]" in usage.stderr) == (2, True)
    assert (await rhel8.run([*undo, "busy"], check=False)).status == 1
    await rhel8.run([*undo, "disarm"])
    rhel8.boot()
    await rhel8.run([*undo, "knobs"])
    await rhel8.run([*undo, "forget"])
    assert rhel8.tree() == before


@pytest.mark.parametrize("name", CHANGES)
def test_a_record_is_written_as_it_was_read_and_later_keys_are_ignored(name):
    text = released_files(name)[RECORD]
    record = RestoreRecord.parse(text)
    assert record.text() == text
    assert RestoreRecord.parse(json.dumps({**json.loads(text), "from_a_later_release": 1})) == record
