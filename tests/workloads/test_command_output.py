"""Commands that print very much, or lines on which a pattern is very slow."""

import asyncio
import time

import pytest

from labctl.errors import RunFailed
from labctl.workloads.command import wrappers
from labctl.workloads.command.output import OutputReader
from labctl.workloads.command.params import CommandParams
from tests.support.processes import wait_until
from tests.support.workloads import StandInHooks
from tests.workloads.test_command import SCORE, read, run

OPS = SCORE | {"pattern": r"([\d.]+) ops/s"}


class BlockedAtFirstSample(StandInHooks):
    """Keeps labctl from reading until a condition holds."""

    def __init__(self, condition):
        super().__init__()
        self.condition = condition

    def sample(self, sample):
        wait_until(self.condition)


async def test_a_command_does_not_wait_for_labctl_and_no_line_is_lost(host, tmp_path):
    script = f"sleep 0.6; echo rate 1; yes 'score 1' | head -n 120000 || true; touch {tmp_path}/done"
    hooks = BlockedAtFirstSample((tmp_path / "done").exists)
    measurement = await run(host, hooks, run=script, sample=r"rate (?P<rate>\d)", metrics=[SCORE | {"take": "sum"}])
    assert measurement.metrics["score"].value == 120_000
    assert not measurement.warnings


async def test_a_command_that_had_to_wait_gets_a_warning(local, monkeypatch):
    monkeypatch.setattr(wrappers, "OUTPUT_BUFFER_BYTES", 1000)
    (warning,) = (await run(local, run="seq 200000")).warnings
    assert "had to wait" in warning


@pytest.mark.parametrize(
    ("pattern", "line"), [(OPS["pattern"], "." * 300_000), (r"((?:\d+)+) ops/s", "1" * 60)], ids=["long", "nested"]
)
def test_a_line_on_which_a_pattern_is_slow_is_skipped_with_a_warning(pattern, line):
    reader = OutputReader(CommandParams(run="true", metrics=[SCORE | {"pattern": pattern}]))
    reader.read(line, 1, warmup=False)
    with pytest.raises(RunFailed, match=r"matched no line.*took too long on 1 line"):
        reader.metrics()
    reader.read("100 ops/s", 2, warmup=False)
    assert reader.metrics()["score"].value == 100
    assert "took too long on 1 line" in reader.warnings()[0]


def test_many_slow_lines_fail_the_run():
    with pytest.raises(RunFailed, match="took too long on 10 lines"):
        read(["." * 20_000] * 50, metrics=[OPS])


def test_a_long_line_is_searched_as_a_whole():
    line = "x" * 30_000 + " score 12345 " + "y" * 30_000
    assert read([line], metrics=[SCORE])[0] == {"score": 12345}
    assert read(["score 1", line], metrics=[SCORE | {"pattern": r"^score (\d+)"}])[0] == {"score": 1}


async def test_other_tasks_run_while_lines_are_handled_slowly(local):
    async with local.start("seq 100") as job:
        await job.wait()
        other = asyncio.create_task(asyncio.sleep(0))
        async for line in job.lines():
            time.sleep(0.03)
            if other.done():
                assert int(line) < 100
                return
    pytest.fail("the other task never ran")
