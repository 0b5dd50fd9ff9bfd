"""Changing a host by hand from the TUI, with sudo's password and real reboots."""

import asyncio

import pytest

from tests.support.guest_checks import MELTDOWN, THP
from tests.support.guest_image import SUDO_PASSWORD
from tests.tui.driving import SMALL, tui
from tests.vm.conftest import guest, running_guest  # noqa: F401

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
_BOOT_S = 1200


@pytest.mark.parametrize(
    ("toggle", "value", "planned", "consent", "probe", "effect"),
    [
        ("thp", "never", "thp=never (runtime): changes", "change the kernel settings", f"cat {THP}", "[never]"),
        ("pti", "off", "exposes the host to: meltdown", "REBOOT", MELTDOWN, "Vulnerable"),
    ],
)
async def test_a_toggle_is_applied_shown_and_restored(guest, toggle, value, planned, consent, probe, effect):  # noqa: F811
    found = await asyncio.to_thread(guest.sh, probe)
    async with tui("guest-asked", size=SMALL, interval_s=1.0) as user:
        await user.sees("[guest-asked] ●", "mitigated")
        await user.press("t")
        await user.sees("Toggles on guest-asked")
        await user.pick(toggle)
        await user.press("e")
        await user.enter(value)
        await user.sees(planned, f"$ labctl apply guest-asked {toggle}={value}", without=["enter accepts"])
        await user.press("enter")
        await user.sees("For how long?")
        await user.enter("1h")
        await user.sees("Password for sudo on guest-asked")
        await user.enter_secret(SUDO_PASSWORD)
        assert f"This will {consent}" in await user.agree("Change guest-asked?")
        if consent == "REBOOT":
            await user.sees("is being changed from this terminal")
            await user.press("q")
            await user.sees("Failed: quitting")
            await user.press("escape")

        await user.sees("is not restored", "u restore", "[guest-asked] ●", seconds=_BOOT_S)
        assert effect in await asyncio.to_thread(guest.sh, probe)
        await user.press("u")
        await user.agree("Restore guest-asked?")
        await user.sees("t toggles", "[guest-asked] ●", without=["not restored", "being changed"], seconds=_BOOT_S)
    assert await asyncio.to_thread(guest.sh, probe) == found
