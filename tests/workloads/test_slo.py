"""The search for the highest rate that meets a latency target."""

import json

import pytest

from labctl.errors import RunFailed
from labctl.model.results import Metric, Sample
from labctl.model.slo import LatencyTarget
from labctl.workloads.base import Measurement
from labctl.workloads.kv.params import KvParams
from labctl.workloads.pgbench.params import PgbenchParams
from labctl.workloads.slo import search_rate
from tests.support.processes import labctl
from tests.support.workloads import StandInHooks


def queue(peak=10_000, idle_us=100, misses_above=None):
    """Return a `measure_at` for a server whose latency is that of a simple queue."""

    async def measure_at(rate, hooks):
        await hooks.begin_measurement(7)
        hooks.sample(Sample(1, False, rate or peak))
        await hooks.end_measurement()
        hooks.save_output(f"load {rate}", "done")
        latency_us = idle_us / max(0.001, 1 - rate / peak) if rate else idle_us
        warnings = ("missed rate: too slow",) if rate and misses_above and rate > misses_above else ()
        return Measurement({"latency_p99_us": Metric(latency_us, "lower")}, rate or peak, warnings)

    return measure_at


async def test_the_search_finds_the_highest_rate_and_keeps_every_step():
    result = await search_rate("p99 < 1ms", 7, queue(), hooks := StandInHooks())

    assert next(iter(result.metrics)) == "sustained_per_s"
    assert 9000 - 10_000 / 2**7 <= result.metrics["sustained_per_s"].value < 9000
    assert result.metrics["latency_p99_us"].value < 1000
    steps = result.derived["slo_steps"]
    assert [step["rate_per_s"] for step in steps[:5]] == [None, 5000, 7500, 8750, 9375]
    assert [step["met"] for step in steps[:5]] == [False, True, True, True, False]
    assert [sample.elapsed_s for sample in hooks.samples] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert hooks.calls == ["begin", "end", "keep"]
    assert hooks.output.count("[step]") == 8
    assert result.warnings == ()


async def test_a_step_that_misses_its_rate_does_not_count():
    result = await search_rate("p99 < 1ms", 7, queue(misses_above=6000), StandInHooks())
    assert 5900 < result.metrics["sustained_per_s"].value <= 6000
    assert result.warnings == ()


async def test_a_target_that_no_rate_meets_fails_the_run():
    with pytest.raises(RunFailed, match="no rate meets p99 < 50us: the lowest p99 was 114 µs, at 1,250 a") as failure:
        await search_rate("p99 < 50us", 3, queue(), StandInHooks())
    assert len(failure.value.derived["slo_steps"]) == 4


@pytest.mark.parametrize("text", ["p99 < 2ms", "P99<2 ms", " p99 <= 2000us", "p99 ≤ 2000µs"])
def test_spellings_of_a_target(text):
    assert str(LatencyTarget.parse(text)) == "p99 < 2ms"


@pytest.mark.parametrize("params_type", [KvParams, PgbenchParams])
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slo": "2ms"}, "not a latency target"),
        ({"slo": "p99 > 2ms"}, "not a latency target"),
        ({"slo": "p99 < 2"}, "not a time with its unit"),
        ({"slo": "p42 < 2ms"}, "choose from mean, p50"),
        ({"slo": "p99 < 0ms"}, "above zero"),
        ({"slo": "p99 < 2ms", "rate": 100}, "keep one"),
    ],
)
def test_bad_targets(params_type, keys, message):
    with pytest.raises(ValueError, match=message):
        params_type.model_validate(keys)


def test_real_servers_from_the_plan_to_the_report(tmp_path):
    recipe = tmp_path / "slo.toml"
    common = "warmup = 0\nduration = 1\nsteps = 1\nclients = 2\n"
    recipe.write_text(
        'rounds = 1\n[server.postgresql]\nsettings = { shared_buffers = "48MB", fsync = false }\n'
        f'[[workloads]]\nkind = "pgbench"\nscale = 1\nslo = "p99 < 1ns"\n{common}'
        f'[[workloads]]\nkind = "kv"\nkeys = 100\nslo = "p50 < 1s"\n{common}'
    )
    short, long = (
        json.loads(labctl("plan", recipe, "--json", "--set", f"steps={steps}").stdout)["hosts"][0]["estimate_s"]
        for steps in (1, 11)
    )
    assert long - short >= 20

    labctl("run", recipe, status=None)
    runs = {run["case"]: run for run in json.loads(labctl("report", "last", "--json").stdout)["runs"]}
    assert (runs["pgbench"]["status"], runs["pgbench"]["metrics"]) == ("failed", {})
    assert "no rate meets p99 < 1ns" in runs["pgbench"]["error"]
    assert [len(run["params"]["slo_steps"]) for run in runs.values()] == [2, 2]
    # On a busy machine, even half of the peak can be missed.
    if runs["kv"]["params"]["slo_steps"][1]["met"]:
        assert runs["kv"]["headline"] == "sustained_per_s"
    else:
        assert runs["kv"]["status"] == "failed"
