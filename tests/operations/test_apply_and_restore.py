"""Asking before a host is changed or restored. The host is a stand-in, since this machine must not be changed."""

import pytest

from labctl.errors import NotRestored, Stopped
from labctl.hosts.lock import host_lock
from labctl.operations.apply import apply, read_toggle_choices
from labctl.operations.restore import restore
from tests.toggles.conftest import rhel8  # noqa: F401

THP = "/sys/kernel/mm/transparent_hugepage/enabled"


@pytest.fixture
def server(request):
    return request.getfixturevalue("rhel8")


async def test_a_declined_apply_changes_nothing_and_reports_no_progress(server, declines):
    before, steps = server.tree(), []
    with pytest.raises(Stopped, match="nothing was changed"):
        await apply(server, {"thp": "never"}, declines, steps.append)
    assert [plan.changes.changes_host for plan in declines.asked] == [True]
    assert (server.tree(), steps) == (before, [])


async def test_restore_checks_the_lock_before_it_asks_and_undoes_only_after_a_yes(server, agrees, declines):
    before = server.tree()
    await apply(server, {"thp": "never"}, agrees, print)

    async with host_lock(server, "ann (experiment 3)"):
        with pytest.raises(NotRestored, match=r"in use by ann \(experiment 3\)"):
            await restore(server, declines, print)
    assert declines.asked == []

    with pytest.raises(Stopped):
        await restore(server, declines, print)
    assert [plan.preflight.users for plan in declines.asked] == [("ann",)]
    assert "[never]" in server.read(THP)

    result = await restore(server, agrees, print)
    assert (result.outcome, result.warnings) == ("restored", ())
    assert server.tree() == before


async def test_restore_does_not_ask_about_an_unchanged_host(server, declines):
    assert (await restore(server, declines, print)).outcome == "nothing to restore"
    assert declines.asked == []


async def test_toggle_choices_preview_a_change_and_are_refused_on_a_changed_host(server, agrees):
    choices = await read_toggle_choices(server)
    assert {"pti", "thp"} <= {option.name for option in choices.options if option.supported}
    assert choices.preview({"pti": "off"}).reboots
    assert not choices.preview({"thp": "never"}).reboots
    await apply(server, {"thp": "never"}, agrees, print)
    with pytest.raises(NotRestored, match="labctl restore"):
        await read_toggle_choices(server)
