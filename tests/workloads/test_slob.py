import pytest

from labctl.errors import HostError, RunFailed
from labctl.workloads.slob.sql import ClientStats
from labctl.workloads.slob.workload import judge
from tests.support.bench import RecordingTrial
from tests.support.postgres import ask, prepared


def counts(trial):
    """Passes, logical and physical reads of the last second."""
    return [int(it) for it in trial.output.splitlines()[-1].split()[2:]]


async def test_cached_reads_are_counted_exactly(host):
    workload = await prepared(host, "slob", work_unit=100, warmup=1)
    result = await workload.run(trial := RecordingTrial())
    passes, logical, physical = counts(trial)
    assert 100 <= logical / passes <= 103  # the rest is the index
    assert physical == result.metrics["physical_reads_per_s"].value == 0
    assert next(iter(result.metrics)) == "logical_reads_per_s"
    assert [it.warmup for it in trial.samples] == [True, False]
    assert result.metrics["logical_reads_per_s"].value == trial.samples[1].rate
    assert trial.calls == ["verify", "begin", "end", "keep"]
    assert await ask(workload, "SELECT pg_relation_size('client2.blocks') / 8192 - count(*) FROM client2.blocks") == 0


async def test_updates_change_each_clients_own_table(local):
    workload = await prepared(local, "slob", work_unit=10, update_percent=100)
    await workload.run(trial := RecordingTrial())
    first, second = [await ask(workload, f"SELECT sum(visits) FROM client{it}.blocks") for it in (1, 2)]
    assert min(first, second) > 0
    assert first + second == 10 * counts(trial)[0]


async def test_a_cold_cache_is_told(local):
    result = await (await prepared(local, "slob", work_unit=100, prewarm=False)).run(RecordingTrial())
    assert result.metrics["physical_reads_per_s"].value > 0
    assert any(it.startswith("physical reads") for it in result.warnings)


async def test_a_work_unit_larger_than_the_table(local):
    with pytest.raises(HostError, match="each client's table has 128"):
        await prepared(local, "slob", work_unit=129)


def test_each_clients_rate_goes_by_its_own_clock():
    result = judge([ClientStats(1, 10, 1000, 0), ClientStats(2, 10, 1000, 0)], 90, 10, cached=True, writes=False)
    assert result.metrics["logical_reads_per_s"].value == 1500
    assert [it.partition(":")[0] for it in result.warnings] == ["kernel time"]


def test_a_server_that_counts_nothing_gives_no_figure():
    with pytest.raises(RunFailed, match="track_counts"):
        judge([ClientStats(1, 10, 0, 0)], 100, 0, cached=True, writes=False)
