"""`kv` against labctl's own Valkey. Times have only lower bounds, so that a busy machine can't fail a test."""

import asyncio
import json
import os
import signal
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from labctl.errors import HostError, RunFailed, Unreachable
from labctl.workloads.kv import driver
from labctl.workloads.kv.generator.protocol import Client, ErrorReply, Target
from tests.support.processes import processes_with, wait_until
from tests.support.valkey import prepared, valkey_programs
from tests.support.workloads import StandInHooks, make_context


def option(command, name):
    return next(argument for argument in command if argument.startswith(f"--{name}=")).partition("=")[2]


def generators(host_dir):
    """Return the command line of each generator process by its id, with the parent first."""
    commands = {}
    for pid in processes_with(f"{host_dir}/programs/kv-generator"):
        argv = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        if "run" in argv:
            commands[pid] = argv
    return dict(sorted(commands.items(), key=lambda item: os.getpgid(item[0]) != item[0]))


def status_of(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1:] for line in lines if line.startswith(f"{key}:"))


def assert_nothing_left(host_dir, hooks):
    wait_until(lambda: not processes_with(f"{host_dir}/programs/kv-generator"))
    wait_until(lambda: not Path(f"/proc/{hooks.server_pid}").exists())
    wait_until(lambda: not list(Path(host_dir, "run").iterdir()))


async def test_a_run_at_a_fixed_rate_gives_metrics_and_samples_and_leaves_nothing(host, local):
    context = await make_context(host, programs=(await valkey_programs(local)).folder)
    hooks = StandInHooks()
    measurement = await (await prepared(context, warmup=0.5, duration=1.5, processes=2)).run(hooks)
    values = {name: metric.value for name, metric in measurement.metrics.items()}
    assert next(iter(values)) == "latency_p50_us"
    assert 0 < values["latency_p50_us"] <= values["latency_p95_us"] <= values["latency_p99_us"]
    assert values["latency_p99_us"] <= values["latency_p999_us"]
    assert values["ops_per_s"] == measurement.operations_per_s == pytest.approx(hooks.samples[1].rate, abs=0.1)
    assert [(sample.elapsed_s, sample.warmup) for sample in hooks.samples] == [(0.5, True), (2, False)]
    result = json.loads(hooks.output.partition("\n[server]")[0].splitlines()[-1])
    requests = sum(count for _, count in result["histogram"]["counts"]) + hooks.samples[0].rate / 2
    assert requests == pytest.approx(1000, abs=4) or measurement.warnings
    assert hooks.calls == ["verify", "begin", "end", "keep"]
    assert "--rate=500 " in hooks.command
    assert measurement.derived["server"].startswith("Valkey ")
    assert "disable-thp=no" in measurement.identity["server settings"]
    assert_nothing_left(await host.directory(), hooks)


async def test_a_share_of_the_peak_is_calibrated_once_and_held(local):
    context = await make_context(local)
    quarter, half = await prepared(context, rate="25%"), await prepared(context, rate="50%")
    with pytest.raises(RunFailed, match="not been calibrated"):
        await half.run(StandInHooks())
    await quarter.calibrate(StandInHooks())
    assert not half.calibrates
    assert (await prepared(context, rate="50%", value_size=200)).calibrates
    resumed = await prepared(replace(context, saved_state=json.loads(json.dumps(context.saved_state))), rate="50%")
    measurement = await resumed.run(StandInHooks())
    assert measurement.derived["rate_per_s"] == round(measurement.derived["peak_per_s"] / 2)
    assert f"peak is {measurement.derived['peak_per_s']:,}" in " ".join(context.report_progress)


async def test_the_peak_is_measured_with_values_that_take_several_reads(local):
    workload = await prepared(await make_context(local), rate="max", keys=20, value_size="300kB")
    measurement = await workload.run(StandInHooks())
    assert next(iter(measurement.metrics)) == "ops_per_s"
    assert measurement.metrics["ops_per_s"].value > 0
    assert "rate_per_s" not in measurement.derived


@pytest.mark.parametrize(("freeze_s", "duration", "p99_s"), [(0.3, 3, 0.2), (2.5, 2, 1)], ids=["300ms", "past the end"])
async def test_a_frozen_server_shows_in_the_tail(local, freeze_s, duration, p99_s):
    async def freeze(pid):
        await asyncio.sleep(0.1)
        os.kill(pid, signal.SIGSTOP)
        asyncio.get_running_loop().call_later(freeze_s, os.kill, pid, signal.SIGCONT)

    workload = await prepared(await make_context(local), rate=2000, duration=duration)
    measurement = await workload.run(StandInHooks(on_begin=freeze))
    assert measurement.metrics["latency_p99_us"].value >= p99_s * 1e6


async def test_a_rate_out_of_reach_is_flagged(local):
    measurement = await (await prepared(await make_context(local), rate="50000k", processes=1)).run(StandInHooks())
    assert "missed rate: " in measurement.warnings[0]
    assert measurement.metrics["latency_p50_us"].value > 400_000


async def test_the_server_is_private_pinned_wrapped_and_not_root(local, host_dir):
    cpu, seen = str(max(os.sched_getaffinity(0))), {}

    async def inspect_server(pid):
        parent, command = next(iter(generators(host_dir).items()))
        seen["folder"] = stat.S_IMODE(Path(option(command, "address")).parent.stat().st_mode)
        seen["root"] = ["0" in status_of(process, "Uid") for process in (pid, parent)]
        seen["cpus"] = [status_of(process, "Cpus_allowed_list") for process in (pid, parent)]
        seen["niceness"] = os.getpriority(os.PRIO_PROCESS, pid)
        seen["port"] = Client(Target(option(command, "address"), "", "", 60)).info()["tcp_port"]
        raise RunFailed("seen enough")

    hooks = StandInHooks(["nice", "-n", "1"], inspect_server)
    workload = await prepared(await make_context(local, cpus=cpu), generator_cpus=cpu, duration=60)
    with pytest.raises(RunFailed, match="seen enough"):
        await workload.run(hooks)
    nicer = min(19, os.nice(0) + 1)
    assert seen == {"folder": 0o700, "root": [False, False], "cpus": [[cpu], [cpu]], "niceness": nicer, "port": "0"}
    assert hooks.verified_pid == hooks.server_pid


async def test_a_load_host_connects_by_tcp_with_a_password_that_is_shown_nowhere(local, remote, remote_dir):
    logged, passwords = [], []
    local.log = remote.log = logged.append

    async def inspect_server(pid):
        command = next(iter(generators(remote_dir).values()))
        with pytest.raises(ErrorReply, match="NOAUTH"):
            Client(Target(option(command, "address"), "", "", 60)).call(b"DBSIZE")
        file = Path(option(command, "password-file"))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        passwords.append(file.read_text())
        assert not processes_with(passwords[0])

    hooks, context = StandInHooks(on_begin=inspect_server), await make_context(local, remote)
    measurement = await (await prepared(context, duration=3)).run(hooks)
    assert measurement.derived["transport"] == "tcp"
    assert len(passwords[0]) >= 32
    assert passwords[0] not in repr(
        [logged, hooks.command, hooks.output, measurement, context.saved_state, context.report_progress]
    )
    assert_nothing_left(remote_dir, hooks)


@pytest.mark.parametrize(
    ("victim", "fault", "message"),
    [
        ("server", signal.SIGKILL, "Valkey was killed"),
        ("server", signal.SIGSTOP, "unanswered for 2 s|process hangs"),
        (0, signal.SIGKILL, "generator died"),
        (0, signal.SIGSTOP, "generator printed nothing"),
        (1, signal.SIGKILL, "generator process died"),
        (1, signal.SIGSTOP, "generator process hangs|generator printed nothing"),
    ],
)
async def test_a_server_or_generator_that_dies_or_hangs_fails_the_run(
    local, host_dir, monkeypatch, victim, fault, message
):
    async def send_signal(pid):
        if victim == 0:
            monkeypatch.setattr(driver, "EXTRA_TIMEOUT_S", 0 if fault == signal.SIGSTOP else 60)
        os.kill(pid if victim == "server" else list(generators(host_dir))[victim], fault)

    hooks = StandInHooks(on_begin=send_signal)
    workload = await prepared(await make_context(local), duration=60, timeout=2 if fault == signal.SIGSTOP else 60)
    with pytest.raises(RunFailed, match=message):
        await workload.run(hooks)
    assert "Ready to accept connections" in hooks.output
    assert_nothing_left(host_dir, hooks)


async def test_a_lost_connection_raises_unreachable_and_leaves_nothing(remote, local, remote_dir):
    context = await make_context(remote, programs=(await valkey_programs(local)).folder)
    hooks = StandInHooks(on_begin=lambda pid: remote.close())
    with pytest.raises(Unreachable):
        await (await prepared(context, duration=60)).run(hooks)
    assert_nothing_left(remote_dir, hooks)


async def test_a_full_disk_gives_a_failed_run(local, fresh_host_dir):
    """A limit on the size of files stands in for the disk."""
    context = await make_context(local, data_dir=str(fresh_host_dir.parent), settings={"appendonly": True})
    workload = await prepared(context, keys=10, value_size="10kB", read_percent=0, duration=60)
    with pytest.raises(RunFailed, match="Errors writing to the AOF file"):
        await workload.run(StandInHooks(["bash", "-c", 'trap "" XFSZ; ulimit -f 500; exec "$@"', "limit"]))
    assert not list(fresh_host_dir.parent.glob("*/valkey/*"))


@pytest.mark.parametrize(
    ("server", "keys", "message"),
    [
        ({"settings": {"io_thread": 2}}, {}, "Valkey did not start.*io-thread"),
        ({"settings": {"hz": '10"\nport 1'}}, {}, "Valkey did not start.*hz"),
        ({"settings": {"maxmemory": "4mb"}}, {"keys": 100_000}, "maxmemory leaves"),
        ({}, {"python": "/no/python"}, "can't run the generator"),
        ({}, {"generator_cpus": "9999"}, "not online"),
    ],
)
async def test_a_mistake_in_the_recipe_is_reported_before_the_first_run(local, server, keys, message):
    with pytest.raises(HostError, match=message):
        await prepared(await make_context(local, **server), **keys)
