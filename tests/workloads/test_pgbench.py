"""Real pgbench against labctl's own server."""

import os
import re
from pathlib import Path

import pytest

from labctl.errors import HostError, RunFailed
from labctl.servers.user import unprivileged
from tests.support.postgres import fetch_value, is_gone, prepared, status_of
from tests.support.processes import processes_with
from tests.support.workloads import StandInHooks


async def test_a_run_gives_metrics_on_a_private_pinned_server_and_leaves_nothing(host):
    cpu = str(min(os.sched_getaffinity(0)))
    workload = await prepared(host, warmup=1, generator_cpus=cpu, server={"cpus": cpu})
    seen = {}

    async def inspect_server(pid):
        seen["backend"] = status_of(hooks.verified_pid)
        seen["environment"] = await host.output([*as_server, "cat", f"/proc/{pid}/environ"])
        (sockets,) = re.findall(r"unix_socket_directories=([^\0]+)", Path(f"/proc/{pid}/cmdline").read_text())
        (cluster,) = re.findall(r"-D\0([^\0]+)/cluster", Path(f"/proc/{pid}/cmdline").read_text())
        seen["modes"] = {Path(folder).stat().st_mode & 0o777 for folder in (sockets, cluster)}

    as_server = unprivileged(workload.context.facts, [])
    hooks = StandInHooks(prefix=["env", "WRAPPED=yes"], on_begin=inspect_server)
    result = await workload.run(hooks)

    assert hooks.calls == ["verify", "begin", "end", "keep"]
    assert list(result.metrics)[:3] == ["tps", "latency_mean_us", "latency_p50_us"]
    measured = [sample.rate for sample in hooks.samples if not sample.warmup]
    assert hooks.samples[0].warmup
    assert [result.metrics["tps"].value] == pytest.approx(measured)
    assert hooks.command.startswith(f"taskset -c {cpu} ")
    assert " -S -M simple -c 2 " in hooks.command
    assert "number of transactions actually processed" in hooks.output
    assert "shared_buffers=48MB" in result.identity["server settings"]
    assert (result.derived["scale"], result.derived["transport"]) == (1, "socket")

    assert seen["backend"]["PPid"] == str(hooks.server_pid)
    assert "0" not in seen["backend"]["Uid"].split() + seen["backend"]["Gid"].split()
    assert seen["backend"]["Cpus_allowed_list"] == cpu
    assert "WRAPPED=yes" in seen["environment"]
    assert seen["modes"] == {0o700}
    assert is_gone(hooks.server_pid)
    assert not list(Path(await host.directory(), "run").iterdir())


async def test_write_runs_start_equal_and_leave_the_read_data_alone(local):
    reader, writer = await prepared(local), await prepared(local, mode="rw")
    for _ in range(2):
        hooks = StandInHooks()
        result = await writer.run(hooks)
    processed = int(re.search(r"actually processed: (\d+)", hooks.output)[1])
    # A transaction may commit as pgbench ends.
    assert await fetch_value(writer, "SELECT count(*) FROM pgbench_history") == pytest.approx(processed, abs=2)
    assert await fetch_value(reader, "SELECT count(*) FROM pgbench_history") == 0
    assert any("clients queue for 1 branch" in warning for warning in result.warnings)


async def test_a_load_host_connects_by_tcp_with_a_password_that_is_shown_nowhere(local, remote):
    import asyncpg

    commands, secret = [], []
    local.log = remote.log = commands.append
    workload = await prepared(local, load_host=remote, duration=2, server={"settings": {"log_statement": "all"}})

    async def inspect_server(pid):
        (file,) = Path(await remote.directory(), "run").glob("*/pgpass")
        secret.append(file.read_text().strip().rpartition(":")[2])
        assert file.stat().st_mode & 0o777 == 0o600
        assert not processes_with(secret[0])
        assert not any(secret[0] in job.output for job in local.jobs)
        port = int(re.search(r"port=(\d+)", Path(f"/proc/{pid}/cmdline").read_text())[1])
        with pytest.raises(asyncpg.InvalidPasswordError):
            await asyncpg.connect(host="127.0.0.1", port=port, user="labctl", password="guess", database="postgres")

    hooks = StandInHooks(on_begin=inspect_server)
    result = await workload.run(hooks)
    assert result.derived["transport"] == "tcp"
    assert await remote.directory() in hooks.command
    assert len(secret[0]) > 30
    assert secret[0] not in repr((commands, hooks.command, hooks.output, result, workload.context.saved_state))


async def test_a_share_of_the_peak_is_calibrated_once(local):
    saved_state = {}
    workload = await prepared(local, rate="10%", saved_state=saved_state)
    assert workload.calibrates
    await workload.calibrate(calibration := StandInHooks())
    rate = saved_state["pgbench rate case"]
    assert rate == pytest.approx(calibration.samples[-1].rate / 10, abs=1)

    resumed = await prepared(local, rate="10%", saved_state=saved_state)
    assert not resumed.calibrates
    result = await resumed.run(hooks := StandInHooks())
    assert f" -R {rate} " in hooks.command
    assert next(iter(result.metrics)) == "latency_mean_us"


async def test_the_scale_and_rate_in_a_released_history_are_used(local):
    saved_state = {"postgres shared_buffers": 2**27, "postgres scale case": 2, "pgbench rate case": 123}
    workload = await prepared(local, size="buffers", rate="10%", saved_state=saved_state)
    assert not workload.calibrates
    result = await workload.run(hooks := StandInHooks())
    assert (result.derived["scale"], result.derived["rate"]) == (2, 123)
    assert " -R 123 " in hooks.command
    assert {"data_path", "data_device", "data_free_bytes"} <= set(result.derived)


async def test_scripts_get_the_scale_and_their_own_tables(local, tmp_path):
    (tmp_path / "it's.sql").write_text("INSERT INTO seen VALUES (:scale);\n")
    (tmp_path / "setup.sql").write_text("CREATE TABLE seen (scale int); INSERT INTO seen VALUES (2)")
    workload = await prepared(local, scale=2, scripts="it's.sql", setup="setup.sql", reset="vacuum", folder=tmp_path)
    await workload.run(StandInHooks())
    assert await fetch_value(workload, "SELECT count(*) > 1 AND bool_and(scale = 2) FROM seen")


async def test_a_script_in_read_mode_cannot_write(local, tmp_path):
    (tmp_path / "a.sql").write_text("DELETE FROM pgbench_branches;\n")
    workload = await prepared(local, mode="read", scripts=["a.sql"], folder=tmp_path)
    with pytest.raises(RunFailed, match='read-only transaction; set mode = "write"'):
        await workload.run(hooks := StandInHooks())
    assert "aborted" in hooks.output


async def test_a_derived_scale_is_the_same_after_a_resume(local):
    saved_state = {}
    first = await prepared(local, size="buffers", saved_state=saved_state)
    resumed = await prepared(
        local, size="buffers", saved_state=saved_state, server={"settings": {"shared_buffers": "128MB"}}
    )
    assert first.scale == resumed.scale == 1


async def test_a_size_that_does_not_fit_the_disk_is_refused_and_leaves_nothing(local, host_dir):
    with pytest.raises(HostError, match=r"needs [\d.]+ TB, but .* free"):
        await prepared(local, scale=10_000_000)
    assert not list(host_dir.glob("data/*pgbench_10000000"))


async def test_the_logins_own_variables_reach_neither_server_nor_generator(local, monkeypatch):
    for name, value in {"PGOPTIONS": "-c nonsense=1", "PGPORT": "1", "PGSSLMODE": "require", "PGUSER": "x"}.items():
        monkeypatch.setenv(name, value)
    result = await (await prepared(local, transport="tcp")).run(StandInHooks())
    assert result.metrics["tps"].value > 0
