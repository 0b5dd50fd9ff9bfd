import math
from pathlib import Path

import pytest

from labctl.errors import HostKeyError, Unreachable
from labctl.hosts import retry as retry_module
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from labctl.hosts.retry import Backoff, LoginRefused, ReconnectFailed, retry
from tests.support.sshd import Sshd, free_port


@pytest.fixture
def server(tmp_path, remote_dir):
    with Sshd(tmp_path / "sshd", remote_dir) as started:
        yield started


@pytest.fixture
async def db1(server, monkeypatch):
    """A host that is not connected yet, with the pauses between tries cut to milliseconds."""
    monkeypatch.setattr(retry_module, "FIRST_PAUSE_S", 0.01)
    monkeypatch.setattr(retry_module, "REFUSAL_PAUSES_S", tuple(s / 10_000 for s in retry_module.REFUSAL_PAUSES_S))
    host = Host("db1", Login(None, str(server.config)))
    yield host
    await host.close()


def test_pauses_double_up_to_the_longest():
    backoff = Backoff(longest_pause_s=3)
    assert [backoff.pause_after(Unreachable()) for _ in range(5)] == [0.5, 1, 2, 3, 3]


def test_refusals_are_few_and_spaced_whatever_comes_between_them():
    backoff = Backoff()
    pauses = []
    for _ in range(4):
        backoff.pause_after(Unreachable())
        pauses.append(backoff.pause_after(LoginRefused()))
    assert pauses == [5, 30, 120, None]


def test_no_pause_goes_past_the_timeout():
    assert Backoff(2).pause_after(LoginRefused()) <= 2
    assert Backoff(0).pause_after(Unreachable()) is None


def test_a_login_that_never_worked_and_a_bad_host_key_are_not_retried():
    assert Backoff(retry_refusals=False).pause_after(LoginRefused()) is None
    assert Backoff().pause_after(HostKeyError()) is None


async def test_a_refused_login_is_tried_four_times_and_fails_with_the_reason(server, db1):
    server.authorized_keys.write_text("")
    tries = []

    async def connect():
        tries.append(db1.name)
        await db1.connect()

    with pytest.raises(ReconnectFailed, match=r"was refused.*authorized_keys.*\(refused 4 times\)") as raised:
        await retry(connect, math.inf)
    assert len(tries) == 4
    assert isinstance(raised.value.last_error, LoginRefused)
    assert not isinstance(raised.value, Unreachable)


async def test_a_host_that_refuses_only_while_it_boots_is_reached(server, db1):
    authorized_keys = [Path(f"{server.key}.pub").read_text(), "", "", ""]

    async def connect():
        server.authorized_keys.write_text(authorized_keys.pop())
        await db1.connect()
        return await db1.output("echo hello")

    assert await retry(connect, math.inf) == "hello"
    assert not authorized_keys


async def test_a_closed_port_is_tried_until_the_timeout(server, db1):
    server.config.write_text(server.alias("db1", port=free_port()))
    with pytest.raises(ReconnectFailed, match=r"Connection refused.*\(tried for 1 ?s\)") as raised:
        await retry(db1.connect, 1)
    assert not isinstance(raised.value.last_error, LoginRefused)
