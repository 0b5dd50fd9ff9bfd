"""On each machine of the matrix, boot every toggle that the plan calls `changes`, compare, and restore."""

import asyncio
import os

import pytest

from labctl.errors import ProfileFailed
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight import run_preflight
from labctl.toggles.restore.restore import RESTORED
from labctl.toggles.switcher import ProfileSwitcher
from tests.support.guest import Guest
from tests.support.guest_checks import state_of
from tests.support.guest_machines import MATRIX
from tests.toggles.real_boots import Recording

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(7200)]


@pytest.mark.parametrize("name", MATRIX)
def test_every_toggle_does_what_the_plan_says(name, tmp_path):
    with Guest(tmp_path, MATRIX[name]) as guest:
        guest.sh("systemctl is-system-running --wait; :")
        as_found = state_of(guest)
        disagreements = asyncio.run(boot_every_toggle(guest, name))
        assert state_of(guest) == as_found
    assert disagreements == []


async def boot_every_toggle(guest, name):
    """Go from profile to profile as an experiment does, restore, and return where the kernel contradicted the plan."""
    disagreements = []
    async with Host("guest-root", Login(ssh_config=str(guest.config))) as host:
        found = await read_facts(host)
        recording = Recording(found, await run_preflight(host, found, None))
        profiles = recording.profiles()
        changes = plan_changes(found, recording.preflight, profiles, skip_unsupported=False)
        assert (changes.refusals, recording.preflight.boot.fallback_reason) == ((), "")
        print(f"{len(profiles)} boots:", *(profile.name for profile in profiles), sep="\n  ")
        async with ProfileSwitcher(
            host, found, recording.preflight, changes, owner="matrix", report_progress=print
        ) as switcher:
            for profile in profiles:
                try:
                    await switcher.apply_profile(profile.name)
                except ProfileFailed as error:
                    disagreements.append(str(error))
                recording.boots[profile.name] = now = await read_facts(host)
                if os.environ.get("LABCTL_TEST_RECORD"):
                    recording.write(name)
                disagreements += [f"{profile.name}: {text}" for text in recording.disagreements(profile.toggles, now)]
            assert await switcher.restore() == RESTORED
    assert guest.resets == len(profiles) + 1
    return disagreements
