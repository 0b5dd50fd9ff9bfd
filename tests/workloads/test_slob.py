"""`slob` against labctl's own server."""

import pytest

from labctl.errors import HostError, RunFailed
from labctl.workloads.slob.client import ClientStats
from labctl.workloads.slob.metrics import build_measurement
from tests.support.postgres import fetch_value, prepared
from tests.support.workloads import StandInHooks


def counts(hooks):
    """Return the passes, logical and physical reads of the last second."""
    return [int(field) for field in hooks.output.splitlines()[-1].split()[2:]]


async def test_cached_reads_are_counted_exactly(host):
    workload = await prepared(host, "slob", work_unit=100, warmup=1)
    result = await workload.run(hooks := StandInHooks())
    passes, logical, physical = counts(hooks)
    assert 100 <= logical / passes <= 103  # the rest is the index
    assert physical == result.metrics["physical_reads_per_s"].value == 0
    assert next(iter(result.metrics)) == "logical_reads_per_s"
    assert [sample.warmup for sample in hooks.samples] == [True, False]
    assert result.metrics["logical_reads_per_s"].value == hooks.samples[1].rate
    assert hooks.calls == ["verify", "begin", "end", "keep"]
    assert (
        await fetch_value(workload, "SELECT pg_relation_size('client2.blocks') / 8192 - count(*) FROM client2.blocks")
        == 0
    )


async def test_updates_change_each_clients_own_table(local):
    workload = await prepared(local, "slob", work_unit=10, update_percent=100)
    await workload.run(hooks := StandInHooks())
    first, second = [await fetch_value(workload, f"SELECT sum(visits) FROM client{number}.blocks") for number in (1, 2)]
    assert min(first, second) > 0
    assert first + second == 10 * counts(hooks)[0]


async def test_a_cold_cache_gives_a_warning(local):
    result = await (await prepared(local, "slob", work_unit=100, prewarm=False)).run(StandInHooks())
    assert result.metrics["physical_reads_per_s"].value > 0
    assert any(warning.startswith("physical reads") for warning in result.warnings)


async def test_a_work_unit_larger_than_the_table_is_refused(local):
    with pytest.raises(HostError, match="each client's table has 128"):
        await prepared(local, "slob", work_unit=129)


def test_each_clients_rate_goes_by_its_own_clock():
    result = build_measurement(
        [ClientStats(1, 10, 1000, 0), ClientStats(2, 10, 1000, 0)], 90, 10, fits_in_buffers=True, writes=False
    )
    assert result.metrics["logical_reads_per_s"].value == 1500
    assert [warning.partition(":")[0] for warning in result.warnings] == ["kernel time"]


def test_a_server_that_counts_nothing_fails_the_run():
    with pytest.raises(RunFailed, match="track_counts"):
        build_measurement([ClientStats(1, 10, 0, 0)], 100, 0, fits_in_buffers=True, writes=False)
