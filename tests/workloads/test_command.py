"""The `command` workload, with real shell commands."""

import asyncio
import os
import signal
import tomllib
import uuid
from pathlib import Path

import pytest
from pydantic import ValidationError

from labctl import paths
from labctl.errors import CommandFailed, RunFailed
from labctl.model.facts import Facts
from labctl.model.results import Metric
from labctl.servers.spec import ServerSpec
from labctl.workloads.command.output import OutputReader, parse_number
from labctl.workloads.command.params import CommandParams
from labctl.workloads.command.workload import CommandWorkload
from tests.support.processes import processes_with, wait_until
from tests.support.workloads import StandInHooks, make_context

SCORE = {"name": "score", "pattern": r"score (\S+)", "better": "higher"}


async def run(host, hooks=None, load_host=None, **keys):
    workload = CommandWorkload("case", CommandParams(**keys), await make_context(host, load_host))
    await workload.prepare()
    return await workload.run(hooks or StandInHooks())


def shipped(name):
    keys = tomllib.loads((paths.shipped("recipes") / f"{name}.toml").read_text())["workloads"][0]
    return {key: value for key, value in keys.items() if key not in ("kind", "name")}


def read(lines, **keys):
    reader = OutputReader(CommandParams(**{"run": "true", **keys}))
    samples = [reader.read(line, second, warmup=False) for second, line in enumerate(lines, 1)]
    return {name: metric.value for name, metric in reader.metrics().items()}, list(filter(None, samples))


async def test_the_syscall_recipe_streams_and_measures(host):
    hooks = StandInHooks()
    measurement = await run(host, hooks, **shipped("syscall") | {"duration": 1})
    assert list(measurement.metrics) == ["syscalls_per_s", "syscall_ns"]
    assert measurement.metrics["syscalls_per_s"].value * measurement.metrics["syscall_ns"].value == pytest.approx(
        1e9, rel=0.01
    )
    assert [sample.rate for sample in hooks.samples] == [measurement.operations_per_s]
    assert hooks.calls == ["verify", "begin", "end", "keep"]
    assert "LABCTL_SECONDS=1" in hooks.command
    assert hooks.output.startswith("second 1: ")


async def test_commands_run_in_order_under_the_process_toggles(host, tmp_path):
    class Watching(StandInHooks):
        async def verify(self, pid):
            assert b"WRAPPED=yes" in Path(f"/proc/{pid}/environ").read_bytes()
            assert log.read_text().split() == ["prepare", "setup", "yes"]

    log = tmp_path / "a log; $(exit 1)"
    steps = {step: f'echo {step} $WRAPPED >>"$LOG"' for step in ("prepare", "setup", "run", "teardown")}
    await run(host, Watching(["env", "WRAPPED=yes"]), env={"LOG": str(log)}, **steps)
    assert log.read_text().splitlines() == ["prepare", "setup yes", "run yes", "teardown yes"]


async def test_a_command_without_metrics_is_timed_on_the_host(local):
    measurement = await run(local, run="printf 'no newline'; sleep 0.2")
    assert list(measurement.metrics) == ["elapsed_s"]
    assert measurement.metrics["elapsed_s"].value >= 0.2
    assert measurement.metrics["elapsed_s"].better == "lower"


async def test_a_server_from_setup_lives_until_teardown_and_no_longer(local, tmp_path):
    hooks, file = StandInHooks(), tmp_path / "pid"
    alive = f"kill -0 $(cat {file})"
    await run(local, hooks, setup=f"sleep 600 & echo $! >{file}", server_pid=f"cat {file}", run=alive, teardown=alive)
    assert hooks.verified_pid == hooks.server_pid == int(file.read_text())
    wait_until(lambda: hooks.server_pid not in processes_with("sleep"))


async def test_a_server_that_dies_fails_the_run(local, tmp_path):
    async def kill(pid):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in processes_with("sleep"))

    server = {"setup": f"sleep 600 & echo $! >{tmp_path}/pid", "server_pid": f"cat {tmp_path}/pid"}
    with pytest.raises(RunFailed, match="died during the run"):
        await run(local, StandInHooks(on_begin=kill), run="echo score 1", metrics=[SCORE], **server)


async def test_on_a_load_host_only_run_moves_there(local, remote):
    hooks = StandInHooks(["env", "WRAPPED=yes"])
    where = 'echo "$0 ssh=${SSH_CONNECTION:+yes} wrapped=$WRAPPED"'
    await run(local, hooks, remote, setup=where, run=where)
    assert "setup ssh= wrapped=yes" in hooks.output
    assert "run ssh=yes wrapped=\n" in hooks.output
    assert hooks.server_pid is None


async def test_the_command_is_pinned(local):
    cpu = max(os.sched_getaffinity(0))
    metric = SCORE | {"pattern": r"^Cpus_allowed_list:\s+(\S+)"}
    measurement = await run(local, run="cat /proc/self/status", metrics=[metric], generator_cpus=cpu)
    assert measurement.metrics["score"].value == cpu


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"run": "echo score 1; echo broken >&2; exit 3"}, r"failed \(3\): .*broken"),
        ({"run": "false | cat; echo score 1"}, r"failed \(1\)"),
        ({"run": "echo score 1; kill -KILL $$"}, r"failed \(137\)"),
        ({"run": "echo score 1; kill -KILL 0"}, "was interrupted"),
        ({"run": "echo nothing"}, "pattern of score.* matched no line"),
        ({"run": "echo score nan"}, "'nan', which is not a number"),
        ({"run": "echo score 1", "sample": r"tps (?P<rate>\d+)"}, "`sample`.* matched no line"),
        ({"run": "echo score 1", "warmup": 60}, "within its warm-up"),
        ({"run": "echo score 1; echo full >/dev/full"}, "No space left"),
        ({"run": "echo score 1", "setup": "echo no database; false"}, "`setup` failed .*no database"),
        ({"run": "echo score 1", "teardown": "echo stuck; false"}, "`teardown` failed.*stuck"),
        ({"run": "echo score 1", "server_pid": "echo 1; echo 2"}, "one process id"),
        ({"run": "echo score 1", "server_pid": "false"}, "found no server"),
    ],
)
async def test_a_fault_fails_the_run_and_its_output_is_stored(local, keys, message):
    hooks = StandInHooks()
    with pytest.raises(RunFailed, match=message):
        await run(local, hooks, metrics=[SCORE], **keys)
    assert hooks.calls[-1] == "keep"


async def test_a_failing_prepare_is_an_error(local):
    with pytest.raises(CommandFailed, match="no kit"):
        await run(local, run="true", prepare="echo no kit; false")


async def test_a_command_that_hangs_is_ended(local):
    token = uuid.uuid4().hex
    with pytest.raises(RunFailed, match="had not ended after 1s"):
        await run(local, run="echo score 1; sleep 600", metrics=[SCORE], timeout=1, env={"TOKEN": token})
    wait_until(lambda: not processes_with(token))


@pytest.mark.parametrize("step", ["setup", "run"])
@pytest.mark.parametrize("fault", ["cancel", "link"])
async def test_teardown_runs_when_a_run_is_interrupted(remote, tmp_path, step, fault):
    token = uuid.uuid4().hex
    keys = {"run": "true", step: f"touch {tmp_path}/up; sleep 600", "teardown": f"touch {tmp_path}/down"}
    task = asyncio.create_task(run(remote, env={"TOKEN": token}, **keys))
    await asyncio.to_thread(wait_until, (tmp_path / "up").exists)
    if fault == "cancel":
        task.cancel()
    else:
        await remote.close()
    await asyncio.gather(task, return_exceptions=True)
    wait_until((tmp_path / "down").exists)
    wait_until(lambda: not processes_with(token))


async def test_a_run_cancelled_before_setup_has_begun_ends_without_it(local, tmp_path):
    slow = StandInHooks(["sh", "-c", f'touch {tmp_path}/up; sleep 30; exec "$@"', "slow"])
    task = asyncio.create_task(run(local, slow, run="true", setup=f"touch {tmp_path}/set-up"))
    await asyncio.to_thread(wait_until, (tmp_path / "up").exists)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert not (tmp_path / "set-up").exists()


def test_warm_up_lines_count_towards_no_metric():
    keys = {"run": "true", "metrics": [SCORE | {"take": "mean"}], "sample": r"score (?P<rate>\d+)"}
    reader = OutputReader(CommandParams(**keys))
    assert reader.read("score 1000", 1, warmup=True).warmup
    with pytest.raises(RunFailed, match="only during the warm-up"):
        reader.metrics()
    reader.read("score 10\rscore 20", 2, warmup=False)
    assert reader.metrics() == {"score": Metric(15, "higher")}
    assert reader.rate == 15


@pytest.mark.parametrize(("take", "value"), {"first": 4, "last": 6, "min": 2, "max": 12, "sum": 24, "mean": 6}.items())
def test_take_chooses_a_value_and_factor_multiplies_it(take, value):
    lines = [f"score {number}" for number in (2, 1, 6, 3)]
    assert read(lines, metrics=[SCORE | {"take": take, "factor": 2}])[0] == {"score": value}


def test_a_flood_of_samples_is_averaged_and_units_are_converted():
    reader = OutputReader(CommandParams(run="true", sample=r"(?P<rate>\d+) (?P<latency_ms>\S+) (?P<p99_us>\S+)"))
    samples = [reader.read(f"{step % 2 * 10} 1.09 944", step / 1000, warmup=False) for step in range(1, 1001)]
    assert [(sample.rate, round(sample.latency_us), sample.p99_us) for sample in samples if sample] == [
        (5, 1090, 944)
    ] * 2


def test_only_unambiguous_finite_numbers_are_read():
    assert [parse_number(text, "x") for text in ("874,326.7", "-1e3", ".5", " 7 ")] == [874326.7, -1000, 0.5, 7]
    for text in ("1,5", "1.234,5", "inf", "1e999", "", None, "1_0"):
        with pytest.raises(RunFailed, match="not a number"):
            parse_number(text, "x")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"run": " "}, "is empty"),
        ({"setup": "a\0b"}, "NUL"),
        ({"metrics": [SCORE | {"pattern": "("}]}, "not a regular expression"),
        ({"metrics": [SCORE | {"pattern": "(a)(b)"}]}, "exactly one"),
        ({"metrics": [SCORE | {"name": "=cmd()"}]}, "can't name a metric"),
        ({"metrics": [SCORE, SCORE]}, "two metrics"),
        ({"metrics": [{"name": "a", "pattern": "(a)"}]}, "better"),
        ({"sample": r"(\d+)"}, "needs a group"),
        ({"sample": r"(?P<rate>\d+) (?P<latency>\d+)"}, "did you mean 'latency_"),
        ({"env": {"A=B": "c"}}, "can't name a variable"),
    ],
)
def test_bad_keys_are_named(keys, message):
    with pytest.raises(ValidationError, match=message):
        CommandParams(**{"run": "true", **keys})


def test_what_cannot_be_verified_or_timed_is_refused():
    def refusals(both=False, **keys):
        params = CommandParams(run="true", **keys)
        return CommandWorkload.requirements(
            params, ServerSpec(), Facts(), process_toggles=both, load_host=both
        ).refusals

    assert "server_pid" in refusals(both=True)[0]
    assert "timed from start to end" in refusals(warmup=5)[0]
    assert not refusals(both=True, setup="start", server_pid="find")


@pytest.mark.parametrize(("logical", "physical"), [("read (blocks)", "read (blocks)"), ("reads", "reads")])
def test_the_oracle_example_reads_a_load_profile(logical, physical):
    """The lines are made up, in the shape of an AWR report's."""
    lines = [f"  Logical {logical}:    874,326.7  1,200,000.5", f" Physical {physical}:  0.3  4.0"]
    metrics, _ = read(lines, **shipped("oracle-slob") | {"clients": 1})
    assert metrics == {"logical_reads_per_s": 874326.7, "physical_reads_per_s": 0.3}
