"""`kv` against the user's own Valkey."""

import asyncio
import os
import signal

import pytest

from labctl.errors import HostError, RunFailed
from labctl.workloads.kv.generator import keys
from labctl.workloads.kv.generator.protocol import Client, Target
from tests.support.processes import processes_with, wait_until
from tests.support.sshd import free_port
from tests.support.valkey import prepared, users_valkey, valkey_programs
from tests.support.workloads import StandInHooks, make_context

PASSWORD = "pä$$ 'word\" of the user"


@pytest.fixture
async def server(local, tmp_path, monkeypatch):
    monkeypatch.setenv("VALKEYCLI_AUTH", PASSWORD)
    with users_valkey(await valkey_programs(local), tmp_path, password="for the test") as (address, process, client):
        rights = [b"~labctl:kv:*", b"+@all", b"-config", b"-keys", b"-flushall", b"-flushdb"]
        client.call(b"ACL", b"SETUSER", b"bench", b"on", b">" + PASSWORD.encode(), *rights)
        client.call(b"SET", b"precious", b"data")
        yield {"address": address, "user": "bench"}, process, client


async def test_a_run_writes_only_under_its_prefix_and_removes_its_keys(local, server):
    spec, process, client = server
    logged, sizes = [], []
    local.log = logged.append

    async def inspect_server(pid):
        sizes.append(client.call(b"DBSIZE"))
        assert not processes_with(f"={PASSWORD} ")

    hooks = StandInHooks(on_begin=inspect_server)
    measurement = await (await prepared(await make_context(local, **spec))).run(hooks)
    assert sizes == [1002]
    assert client.call(b"KEYS", b"*") == [b"precious"]
    assert hooks.server_pid == process.pid
    assert "word" not in repr([logged, hooks.command, hooks.output, measurement]).replace("password", "")


@pytest.mark.parametrize("fault", ["cancel", "link"])
async def test_the_keys_are_removed_when_a_run_is_interrupted(remote, server, fault):
    spec, _, client = server

    async def interrupt(pid):
        if fault == "cancel":
            task.cancel()
        else:
            await remote.close()

    workload = await prepared(await make_context(remote, **spec), duration=60)
    task = asyncio.create_task(workload.run(StandInHooks(on_begin=interrupt)))
    await asyncio.gather(task, return_exceptions=True)
    assert "cmdstat_mset" in client.call(b"INFO", b"commandstats").decode()
    wait_until(lambda: client.call(b"KEYS", b"*") == [b"precious"])


@pytest.mark.parametrize("key", [keys.KEY % 999, keys.MARKER])
async def test_a_key_that_labctl_did_not_create_is_never_overwritten(local, server, key):
    spec, _, client = server
    workload = await prepared(await make_context(local, **spec))
    client.call(b"SET", key, b"17")
    with pytest.raises(RunFailed, match="labctl didn't create"):
        await workload.run(StandInHooks())
    assert sorted(client.call(b"KEYS", b"*")) == [key, b"precious"]
    assert client.call(b"GET", key) == b"17"


async def test_keys_from_a_crashed_run_are_removed(local, server):
    spec, _, client = server
    keys.load(client, 5000, 10, lambda share: None)
    await prepared(await make_context(local, **spec))
    assert client.call(b"KEYS", b"*") == [b"precious"]


async def test_a_key_that_vanishes_fails_the_run(local, server):
    spec, _, client = server

    async def flush(pid):
        client.call(b"FLUSHALL")

    workload = await prepared(await make_context(local, **spec), duration=60)
    with pytest.raises(RunFailed, match="a key that was loaded is gone"):
        await workload.run(StandInHooks(on_begin=flush))


async def test_a_wrong_password_or_address_is_named(local, server, monkeypatch):
    spec, _, _ = server
    monkeypatch.setenv("VALKEYCLI_AUTH", "wrong")
    with pytest.raises(HostError, match=r"WRONGPASS.*VALKEYCLI_AUTH"):
        await prepared(await make_context(local, **spec))
    with pytest.raises(HostError, match=r"can't connect to 127.0.0.1:\d+: Connection refused"):
        await prepared(await make_context(local, address=f"127.0.0.1:{free_port()}"))


async def test_the_server_is_restarted_before_a_run_and_left_running(local, tmp_path, monkeypatch):
    for name in ("VALKEYCLI_AUTH", "REDISCLI_AUTH"):
        monkeypatch.delenv(name, raising=False)
    programs = await valkey_programs(local)
    with users_valkey(programs, tmp_path) as (address, process, _):
        start = f"{programs.path('valkey-server')} --bind 127.0.0.1 --port {address.split(':')[1]} --dir {tmp_path}"
        gone = f"while grep -qs '^State:.[^Z]' /proc/{process.pid}/status; do sleep 0.05; done"
        restart = f"kill -KILL {process.pid}; {gone}; {start} & echo $! >{tmp_path}/pid"
        workload = await prepared(await make_context(local, address=address, restart=restart))
        assert process.poll() is None
        hooks = StandInHooks()
        try:
            await workload.run(hooks)
            assert Client(Target(address, "", "", 60)).info()["process_id"] == str(hooks.server_pid)
            assert hooks.server_pid != process.pid
        finally:
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


async def test_a_failing_restart_fails_the_run(local, server):
    workload = await prepared(await make_context(local, restart="echo no such unit >&2; exit 5", **server[0]))
    with pytest.raises(RunFailed, match=r"server\.restart.*no such unit"):
        await workload.run(StandInHooks())
