"""`tpch` against labctl's own server. The tests share one SSH host, so that the data is generated only once."""

import statistics

import pytest

from labctl.errors import HostError, RunFailed
from labctl.workloads.tpch import data, queries
from tests.support.postgres import fetch_value, kill_server, prepared
from tests.support.workloads import StandInHooks

pytestmark = pytest.mark.skipif(
    not (data.find_generator() and queries.has_standard_queries()), reason="needs the extra tpch"
)


async def own_queries(host, folder, params=(), **texts):
    for name, text in texts.items():
        (folder / f"{name}.sql").write_text(text)
    return await prepared(host, "tpch", scale=0.01, query_dir=".", folder=folder, **dict(params))


async def test_each_of_the_22_queries_gets_a_time_a_plan_and_a_result(remote):
    workload = await prepared(remote, "tpch", scale=0.01, warmup="1ms")
    result = await workload.run(hooks := StandInHooks())
    headline, *query_metrics = result.metrics
    assert query_metrics == [f"q{number:02}_s" for number in range(1, 23)]
    assert headline == "query_geomean_s"
    mean = statistics.geometric_mean(result.metrics[name].value for name in query_metrics)
    assert result.metrics[headline].value == pytest.approx(mean)
    assert result.identity["q01 result"].startswith("4 rows")
    assert not result.identity["q11 result"].startswith("0 rows")
    assert (hooks.samples[0].warmup, hooks.samples[-1].warmup) == (True, False)
    assert "plan of q22" in hooks.output
    assert await fetch_value(workload, "SELECT count(*) FROM lineitem") == 60_175


async def test_another_plan_changes_the_identity_and_the_result_does_not(remote):
    identities = []
    for settings in ({}, {"enable_hashjoin": False}):
        workload = await prepared(remote, "tpch", scale=0.01, queries=[14], server={"settings": settings})
        identities.append((await workload.run(StandInHooks())).identity)
    assert identities[0]["q14 result"] == identities[1]["q14 result"]
    assert identities[0]["q14 plan"] != identities[1]["q14 plan"]


async def test_the_users_queries_are_timed_in_the_server(remote, tmp_path):
    texts = {"1": "SELECT pg_sleep(0.2); -- a nap\n", "Dice roll": "SELECT random() -- no end"}
    workload = await own_queries(remote, tmp_path, {"warmup": "1ms"}, **texts)
    result = await workload.run(StandInHooks())
    assert list(result.metrics) == ["query_geomean_s", "q1_s", "dice_roll_s"]
    assert result.metrics["q1_s"].value >= 0.2
    assert [warning.split()[0] for warning in result.warnings] == ["dice_roll"]


@pytest.mark.parametrize(
    ("text", "message"), [("SELECT pg_sleep(600)", "bad was cancelled"), ("SELECT * FROM absent", "bad: .*absent")]
)
async def test_a_query_that_hangs_or_has_an_error_fails_the_run(remote, tmp_path, text, message):
    workload = await own_queries(remote, tmp_path, bad=text)
    workload.params = workload.params.model_copy(update={"timeout": 2})
    with pytest.raises(RunFailed, match=message):
        await workload.run(StandInHooks())


async def test_a_killed_server_fails_the_run(remote):
    async def kill(pid):
        kill_server(pid)

    workload = await prepared(remote, "tpch", scale=0.01, duration=500)
    with pytest.raises(RunFailed):
        await workload.run(StandInHooks(on_begin=kill))


async def test_a_generator_that_fails_leaves_no_data_set(local, host_dir, monkeypatch):
    monkeypatch.setattr(data, "find_generator", lambda: "false")
    with pytest.raises(HostError, match="tpchgen-cli failed"):
        await prepared(local, "tpch", scale=0.02)
    assert not list(host_dir.glob("data/*tpch_0_02"))


def test_the_share_in_query_11_follows_the_scale():
    assert "* 0.000010000000" in queries.standard_queries(10)["q11"]
