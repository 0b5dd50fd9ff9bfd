"""Faults in a PostgreSQL run: it gives no result, leaves nothing behind, and the next run works."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

from labctl.errors import HostError, RunFailed, Unreachable
from labctl.hosts.host import Host
from labctl.servers.user import unprivileged
from tests.support.postgres import children_of, fetch_value, is_gone, kill_server, prepared, signal_all
from tests.support.processes import wait_until
from tests.support.sshd import Sshd
from tests.support.workloads import StandInHooks

LONG = {"warmup": 1, "duration": 500}
PARAMS = {"pgbench": LONG, "slob": {**LONG, "work_unit": 100}}


def generator_on(host):
    (job,) = (job for job in host.jobs if "progress:" in job.output)
    return job.pid


def shared_memory_of(pid):
    lines = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return [line for line in lines if line.split()[4] == str(pid)]


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_killed_server_fails_the_run_and_starts_again(local, kind):
    workload, backends = await prepared(local, kind, **PARAMS[kind]), []

    async def kill(pid):
        backends.extend(children_of(pid))
        assert shared_memory_of(pid)
        kill_server(pid)

    with pytest.raises(RunFailed):
        await workload.run(hooks := StandInHooks(on_begin=kill))
    assert hooks.command
    assert all(map(is_gone, backends))
    assert not shared_memory_of(hooks.server_pid)
    assert await fetch_value(workload, "SELECT 1") == 1


async def test_one_killed_backend_is_named(local):
    async def kill(pid):
        signal_all([hooks.verified_pid], signal.SIGKILL)

    with pytest.raises(RunFailed, match="terminated by signal 9"):
        await (await prepared(local, **LONG)).run(hooks := StandInHooks(on_begin=kill))


@pytest.mark.parametrize(("number", "message"), [(signal.SIGKILL, "ended early"), (signal.SIGSTOP, "hangs")])
async def test_a_generator_that_dies_or_hangs_fails_the_run(local, number, message):
    workload, pids = await prepared(local, **LONG), []

    async def send_signal(pid):
        pids.append(generator_on(local))
        os.kill(pids[0], number)

    workload.params = workload.params.model_copy(update={"timeout": 3})
    with pytest.raises(RunFailed, match=message):
        await workload.run(StandInHooks(on_begin=send_signal))
    assert is_gone(pids[0])


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_server_that_hangs_fails_the_run_and_is_ended(local, kind, monkeypatch):
    monkeypatch.setattr("labctl.servers.postgres.managed._GRACE_S", 1)
    workload, backends = await prepared(local, kind, **PARAMS[kind]), []

    async def freeze(pid):
        backends.extend(child for child in children_of(pid, "labctl_") if child != hooks.verified_pid)
        signal_all(backends, signal.SIGSTOP)

    workload.params = workload.params.model_copy(update={"timeout": 3})
    with pytest.raises(RunFailed, match="hangs"):
        await workload.run(hooks := StandInHooks(on_begin=freeze))
    wait_until(lambda: all(map(is_gone, [hooks.server_pid, *backends])))


async def test_a_server_that_cannot_write_fails_the_run(local):
    workload = await prepared(local, mode="rw", **LONG)
    no_room = ["sh", "-c", 'ulimit -f 17; exec "$@"', "sh"]
    with pytest.raises(RunFailed, match=r"File too large|No space left"):
        await workload.run(StandInHooks(prefix=no_room))


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_cancelled_run_leaves_nothing(host, kind):
    workload, begun, pids = await prepared(host, kind, **PARAMS[kind]), asyncio.Event(), []

    async def record_pids(pid):
        pids.extend([*children_of(pid), *(job.pid for job in host.jobs)])
        begun.set()

    task = asyncio.create_task(workload.run(StandInHooks(on_begin=record_pids)))
    await begun.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert all(map(is_gone, pids))
    assert not list(Path(await host.directory(), "run").iterdir())


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_lost_connection_raises_unreachable_and_leaves_nothing(remote, remote_dir, kind):
    workload, pids = await prepared(remote, kind, **PARAMS[kind]), []

    async def interrupt(pid):
        pids.extend([*children_of(pid), *(job.pid for job in remote.jobs)])
        for connection in remote._transport.chain:
            connection.abort()

    with pytest.raises(Unreachable):
        await workload.run(StandInHooks(on_begin=interrupt))
    wait_until(lambda: all(map(is_gone, pids)) and not list((remote_dir / "run").iterdir()))


async def test_an_sshd_that_forbids_forwarding_is_reported(tmp_path, remote_dir, monkeypatch):
    with Sshd(tmp_path / "sshd", remote_dir, "AllowStreamLocalForwarding no") as sshd:
        monkeypatch.setenv("LABCTL_SSH_CONFIG", str(sshd.config))
        async with Host("db1") as host:
            with pytest.raises(HostError, match="AllowStreamLocalForwarding"):
                await prepared(host)


async def test_a_stale_pid_file_that_names_another_process_is_ignored(local, host_dir):
    workload = await prepared(local)
    (cluster,) = host_dir.glob("data/*-pgbench_1/cluster")
    async with local.start(unprivileged(workload.context.facts, ["sleep", "600"])) as other_process:
        file = cluster / "postmaster.pid"
        file.write_text(f"{other_process.pid}\n{cluster}\n")
        os.chown(file, cluster.stat().st_uid, -1)
        assert await fetch_value(workload, "SELECT count(*) FROM pgbench_branches") == 1
        assert other_process.running


async def test_an_interrupted_reload_is_done_again(local, monkeypatch):
    workload = await prepared(local, mode="rw")

    async def interrupt(endpoint, progress):
        raise asyncio.CancelledError

    monkeypatch.setattr(workload, "load", interrupt)
    with pytest.raises(asyncio.CancelledError):
        await workload.run(StandInHooks())
    again = await prepared(local, mode="rw")
    assert any("loading" in message for message in again.context.report_progress)
    assert await fetch_value(again, "SELECT count(*) FROM pgbench_accounts") == 100_000
    assert (await prepared(local, mode="rw")).context.report_progress == []


@pytest.mark.parametrize(
    ("settings", "message"), [({"work_men": "1MB"}, "work_men"), ({"work_mem": "'; rm x #"}, "rm x")]
)
async def test_a_bad_setting_is_named_before_any_run_and_costs_no_data(local, settings, message):
    await prepared(local)
    with pytest.raises(HostError, match=f"did not start.*{message}"):
        await prepared(local, server={"settings": settings})
    assert (await prepared(local)).context.report_progress == []
