"""From the generator's result to metrics and warnings."""

from collections.abc import Mapping
from typing import Any

from labctl.errors import RunFailed
from labctl.model.results import Metric

_MISSED_SHARE = 0.01
_QUEUED_SHARE = 0.05
_SATURATED_PERCENT = 90
_FAIR_LAG_US = 15
_MORE_GENERATOR = "raise `processes` if there are CPUs for them, or name a `load_host`"


def metrics_of(result: Mapping[str, Any], duration_s: float, *, peak: bool) -> dict[str, Metric]:
    """The headline comes first."""
    if not result["answered"]:
        raise RunFailed("no request was answered in the measured time; raise `rate` or `duration`")
    throughput = {"ops_per_s": Metric(result["answered"] / duration_s, "higher")}
    latencies = {
        f"latency_{name}_us": Metric(result["latency_us"][name], "lower")
        for name in ("p50", "mean", "p95", "p99", "p999")
    }
    generator = {"generator_cpu_percent": Metric(result["cpu_percent"], "lower")}
    if peak:
        return throughput | latencies | generator
    parts = {
        metric: Metric(result[key]["p50"], "lower")
        for metric, key in (("service_p50_us", "service_us"), ("send_lag_p50_us", "lag_us"))
        if result[key]
    }
    return latencies | throughput | parts | generator


def warnings_of(result: Mapping[str, Any], duration_s: float, rate: int | None) -> list[str]:
    """`rate` is None at the peak."""
    saturated = result["cpu_percent"] >= _SATURATED_PERCENT
    busy = f"the generator was saturated (a process used {result['cpu_percent']:.0f}% of a CPU)"
    if rate is None:
        return [f"{busy}, so this peak may be its own and not the server's; {_MORE_GENERATOR}"] if saturated else []
    warnings = []
    lag = result["lag_us"].get("p50", 0)
    if result["unsent"] > max(1, _MISSED_SHARE * rate * duration_s):
        warnings.append(
            f"missed its rate: {result['answered'] / duration_s:,.0f} of {rate:,} requests a second were answered, "
            "so the latencies are those of a growing queue; lower `rate`"
        )
    elif result["queued"] > _QUEUED_SHARE * result["answered"]:
        warnings.append(
            f"{min(1, result['queued'] / result['answered']):.0%} of the requests waited for a free connection, "
            "which counts in their latency; raise `clients`, or lower `rate`"
        )
    if saturated:
        warnings.append(f"{busy}, so its own delays are in the latencies; lower `rate`, {_MORE_GENERATOR}")
    elif lag > max(_FAIR_LAG_US, result["latency_us"]["p50"] / 4):
        warnings.append(
            f"the generator sent late (by {lag:,.0f} µs at the median), which counts in the latencies; "
            "give it CPUs of its own with `generator_cpus`, or name a `load_host`"
        )
    return warnings
