"""Whatever goes wrong, there is no figure, nothing is left, and the next run works."""

import asyncio
import os
import signal
from pathlib import Path

import pytest

from labctl.errors import HostError, RunFailed, Unreachable
from labctl.hosts.host import Host
from labctl.servers.process import unprivileged
from tests.support.bench import RecordingTrial
from tests.support.postgres import ask, children_of, is_gone, kill_server, prepared, signal_all
from tests.support.processes import wait_until
from tests.support.sshd import Sshd

LONG = {"warmup": 1, "duration": 500}
PARAMS = {"pgbench": LONG, "slob": {**LONG, "work_unit": 100}}


def generator_on(host):
    (job,) = (it for it in host.jobs if "progress:" in it.output)
    return job.pid


def shared_memory_of(pid):
    lines = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return [line for line in lines if line.split()[4] == str(pid)]


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_killed_server(local, kind):
    workload, backends = await prepared(local, kind, **PARAMS[kind]), []

    async def kill(pid):
        backends.extend(children_of(pid))
        assert shared_memory_of(pid)
        kill_server(pid)

    with pytest.raises(RunFailed):
        await workload.run(trial := RecordingTrial(on_begin=kill))
    assert trial.command
    assert all(map(is_gone, backends))
    assert not shared_memory_of(trial.server_pid)
    assert await ask(workload, "SELECT 1") == 1


async def test_one_killed_backend_is_named(local):
    async def kill(pid):
        signal_all([trial.verified_pid], signal.SIGKILL)

    with pytest.raises(RunFailed, match="terminated by signal 9"):
        await (await prepared(local, **LONG)).run(trial := RecordingTrial(on_begin=kill))


@pytest.mark.parametrize(("number", "message"), [(signal.SIGKILL, "ended early"), (signal.SIGSTOP, "hangs")])
async def test_a_generator_that_dies_or_hangs(local, number, message):
    workload, pids = await prepared(local, **LONG), []

    async def harm(pid):
        pids.append(generator_on(local))
        os.kill(pids[0], number)

    workload.params = workload.params.model_copy(update={"timeout": 3})
    with pytest.raises(RunFailed, match=message):
        await workload.run(RecordingTrial(on_begin=harm))
    assert is_gone(pids[0])


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_server_that_hangs(local, kind, monkeypatch):
    monkeypatch.setattr("labctl.servers.postgres.managed._GRACE_S", 1)
    workload, backends = await prepared(local, kind, **PARAMS[kind]), []

    async def freeze(pid):
        backends.extend(it for it in children_of(pid, "labctl_") if it != trial.verified_pid)
        signal_all(backends, signal.SIGSTOP)

    workload.params = workload.params.model_copy(update={"timeout": 3})
    with pytest.raises(RunFailed, match="hangs"):
        await workload.run(trial := RecordingTrial(on_begin=freeze))
    wait_until(lambda: all(map(is_gone, [trial.server_pid, *backends])))


async def test_a_server_that_can_not_write(local):
    workload = await prepared(local, mode="rw", **LONG)
    no_room = ["sh", "-c", 'ulimit -f 17; exec "$@"', "sh"]
    with pytest.raises(RunFailed, match=r"File too large|No space left"):
        await workload.run(RecordingTrial(prefix=no_room))


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_cancelled_run_leaves_nothing(host, kind):
    workload, begun, pids = await prepared(host, kind, **PARAMS[kind]), asyncio.Event(), []

    async def note(pid):
        pids.extend([*children_of(pid), *(job.pid for job in host.jobs)])
        begun.set()

    task = asyncio.create_task(workload.run(RecordingTrial(on_begin=note)))
    await begun.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert all(map(is_gone, pids))
    assert not list(Path(await host.directory(), "run").iterdir())


@pytest.mark.parametrize("kind", ["pgbench", "slob"])
async def test_a_lost_link_is_no_failed_run_and_leaves_nothing(remote, remote_dir, kind):
    workload, pids = await prepared(remote, kind, **PARAMS[kind]), []

    async def cut(pid):
        pids.extend([*children_of(pid), *(job.pid for job in remote.jobs)])
        for connection in remote._transport.chain:
            connection.abort()

    with pytest.raises(Unreachable):
        await workload.run(RecordingTrial(on_begin=cut))
    wait_until(lambda: all(map(is_gone, pids)) and not list((remote_dir / "run").iterdir()))


async def test_an_sshd_that_forwards_nothing(tmp_path, remote_dir, monkeypatch):
    with Sshd(tmp_path / "sshd", remote_dir, "AllowStreamLocalForwarding no") as sshd:
        monkeypatch.setenv("LABCTL_SSH_CONFIG", str(sshd.config))
        async with Host("db1") as host:
            with pytest.raises(HostError, match="AllowStreamLocalForwarding"):
                await prepared(host)


async def test_a_pid_file_from_before_a_reboot_that_names_a_live_stranger(local, host_dir):
    workload = await prepared(local)
    (cluster,) = host_dir.glob("data/*-pgbench_1/cluster")
    async with local.start(unprivileged(workload.context.facts, ["sleep", "600"])) as stranger:
        file = cluster / "postmaster.pid"
        file.write_text(f"{stranger.pid}\n{cluster}\n")
        os.chown(file, cluster.stat().st_uid, -1)
        assert await ask(workload, "SELECT count(*) FROM pgbench_branches") == 1
        assert stranger.running


async def test_a_reload_that_was_cut_is_never_taken_for_whole(local, monkeypatch):
    workload = await prepared(local, mode="rw")

    async def cut(endpoint, progress):
        raise asyncio.CancelledError

    monkeypatch.setattr(workload, "load", cut)
    with pytest.raises(asyncio.CancelledError):
        await workload.run(RecordingTrial())
    again = await prepared(local, mode="rw")
    assert any("loading" in it for it in again.context.say)
    assert await ask(again, "SELECT count(*) FROM pgbench_accounts") == 100_000
    assert (await prepared(local, mode="rw")).context.say == []


@pytest.mark.parametrize(
    ("settings", "message"), [({"work_men": "1MB"}, "work_men"), ({"work_mem": "'; rm x #"}, "rm x")]
)
async def test_a_bad_setting_is_named_before_any_run_and_costs_no_data(local, settings, message):
    await prepared(local)
    with pytest.raises(HostError, match=f"did not start.*{message}"):
        await prepared(local, server={"settings": settings})
    assert (await prepared(local)).context.say == []
