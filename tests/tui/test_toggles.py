"""Applying toggles by hand and restoring, on a stand-in host. `test_guest.py` does the same on a real one."""

import copy

import pytest

from labctl.tui.actions import toggles
from labctl.tui.state import host_monitor
from tests.toggles.conftest import rhel8  # noqa: F401
from tests.tui.driving import SMALL, tui

THP = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture
def server(rhel8, monkeypatch):  # noqa: F811
    """Every connection that the TUI opens reaches the stand-in."""

    def connect(*_):
        host = copy.copy(rhel8)
        host._transport = None
        return host

    for module in (toggles, host_monitor):
        monkeypatch.setattr(module, "Host", connect)
    return rhel8


async def choose_thp_never(user):
    await user.sees("[rhel] ●")
    await user.press("t")
    await user.sees("Toggles on rhel")
    await user.pick("thp")
    await user.press("e")
    await user.enter("never")
    await user.sees("thp=never (runtime): changes", "$ labctl apply rhel thp=never", without=["enter accepts"])
    await user.press("enter")
    await user.sees("For how long?")
    await user.enter("1h")


async def test_a_toggle_is_applied_only_after_consent_and_is_restored(server):
    before = server.tree()
    async with tui("rhel", size=SMALL) as user:
        await choose_thp_never(user)
        await user.sees("Change rhel?")
        await user.press("escape")
        await user.until(lambda: not user.app.running_tasks)
        assert server.tree() == before
        assert "Failed" not in user.text()

        await choose_thp_never(user)
        assert "This will change the kernel settings of rhel" in await user.agree("Change rhel?")
        await user.sees("! rhel is not restored", "u restore")
        assert "[never]" in server.read(THP)
        assert "rhel: thp=never in effect until" in user.notifications()

        await user.press("u")
        await user.agree("Restore rhel?")
        await user.sees("t toggles", "[rhel] ●", without=["not restored", "being changed"])
        assert "rhel: restored" in user.notifications()
    assert server.tree() == before
