"""Hosts behind a real sshd."""

import asyncio
import contextlib
import socket

import pytest

from labctl.history.store import History
from labctl.model.facts import RECORD
from labctl.toggles.restore.record import RestoreRecord
from labctl.tui.state import host_monitor
from tests.support.sshd import Sshd, free_port, make_key
from tests.tui.driving import SMALL, tui
from tests.tui.standins import shadow_proc, write_shadow_facts


@pytest.fixture
def own_sshd(tmp_path, monkeypatch):
    """Its `db1` looks like a small Intel server."""
    shadow_proc(tmp_path / "shadow", cpus=4, readings=50)
    with Sshd(tmp_path / "sshd", tmp_path / "host", environment=f"PATH={tmp_path}/shadow:/usr/bin:/bin") as server:
        monkeypatch.setenv("LABCTL_SSH_CONFIG", str(server.config))
        yield server


async def test_a_host_key_and_a_passphrase_are_asked_for_in_dialogs(own_sshd):
    own_sshd.known_hosts.write_text("")
    make_key(own_sshd.key, "open sesame")
    own_sshd.authorized_keys.write_text(own_sshd.key.with_suffix(".pub").read_text())
    async with tui("db1", size=SMALL) as user:
        await user.sees("Unknown host key", "SHA256:")
        await user.press("enter")
        await user.sees("db1: its host key is unknown", "R reconnect")
        assert own_sshd.known_hosts.read_text() == ""
        await user.press("R")
        await user.agree("Unknown host key")
        await user.sees("Passphrase for")
        await user.press(*"Q7zx")
        assert "Q7zx" not in await user.sees("••••")
        await user.press("ctrl+u")
        await user.enter_secret("open sesame")
        await user.sees("[db1] ●", "4 CPUs")


async def test_a_refused_login_is_not_retried(own_sshd):
    own_sshd.authorized_keys.write_text("")
    async with tui("db1") as user:
        await user.sees("was refused", "R tries the host again")
        assert user.state.monitor._tasks["db1"].done()


async def test_a_lost_host_shows_why_and_comes_back_with_its_change(own_sshd, tmp_path):
    port, links = free_port(), []

    async def relay(reader, writer):
        async def copy(source, target):
            with contextlib.suppress(OSError), contextlib.closing(target):
                while data := await source.read(65536):
                    target.write(data)

        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", own_sshd.port)
        links.append(writer)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    own_sshd.config.write_text(own_sshd.alias("db1", port))
    own_sshd.known_hosts.write_text(own_sshd.known_line(port))
    listener = await asyncio.start_server(relay, "127.0.0.1", port)
    async with tui("db1") as user:
        await user.sees("[db1] ●", "4 CPUs", ": cpu ")
        listener.close()
        links[0].transport.abort()
        await user.sees("unreachable (", "s ago)", "as last seen")
        write_shadow_facts(tmp_path / "shadow", cpus=4, meltdown="Vulnerable")
        async with await asyncio.start_server(relay, "127.0.0.1", port):
            await user.sees("[db1] ●", "VULNERABLE", "meltdown: Mitigation: PTI → Vulnerable", without=["unreachable"])


async def test_a_host_that_never_answers_delays_no_other(own_sshd):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        extra = own_sshd.alias("mute", silent.getsockname()[1], " ConnectTimeout 600")
        own_sshd.config.write_text(own_sshd.config.read_text() + extra)
        async with tui("mute", "db1") as user:
            await user.press("right_square_bracket")
            await user.sees("mute ○", "connecting", "[db1] ●", ": cpu ")
            await user.press("k", "x")
            await user.agree("Drop mute from the list?")
            await user.sees("[db1]", without=["mute"])


async def test_a_changed_host_carries_a_banner_for_as_long_as_its_record(own_sshd, tmp_path, monkeypatch):
    monkeypatch.setattr(host_monitor, "FACTS_INTERVAL_S", 0)
    record = RestoreRecord("ann@laptop (apply)", {"pti": "off"}, 1_800_000_000).text()
    async with tui("db1") as user:
        await user.sees("[db1] ●", without=["not restored"])
        write_shadow_facts(tmp_path / "shadow", {RECORD: record}, cpus=4)
        await user.sees("! db1 is not restored: ann@laptop (apply) set pti=off", "CHANGED", "u restore")
        write_shadow_facts(tmp_path / "shadow", cpus=4)
        await user.sees(without=["not restored", "u restore"])


async def test_a_mistyped_host_is_explained_and_can_be_corrected(sshd):
    async with tui() as user:
        await user.press("a")
        await user.enter("db1; reboot")
        await user.sees("'db1; reboot' is not a host", "Add a host")
        await user.enter("db1")
        await user.sees("[db1] ●")
    with History() as history:
        assert history.remembered_hosts() == ["local", "db1"]
