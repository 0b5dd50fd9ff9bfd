"""The metrics of a pgbench run, and the doubts about them. Pure."""

import math

from labctl.errors import RunFailed
from labctl.model.results import Metric
from labctl.workloads.base import Measurement
from labctl.workloads.pgbench.latencies import Latencies
from labctl.workloads.pgbench.output import Totals

_PERCENTILES = (50, 95, 99)
_FEWEST_SAMPLES = 100
_STEADY_TPS = 20  # below this rate, a second can be empty by chance


def measurement(
    totals: Totals, log: Latencies, sampling: float, rate: float | None, hits: int, reads: int, *, cached: bool
) -> Measurement:
    """`hits` and `reads` count blocks; `cached` says that the data should fit in shared buffers."""
    if not totals.transactions:
        raise RunFailed("pgbench finished no transaction in the measured time; lengthen the duration")
    expected = totals.transactions * sampling
    # pgbench doesn't notice when it can't write its log. The window may be off by a second.
    if log.count < expected * (0.9 - 1.5 / totals.seconds) - 5 * math.sqrt(expected):
        raise RunFailed(
            f"pgbench's log has {log.count:,} of about {expected:,.0f} transactions; is the disk under it full?"
        )
    tps, mean = {"tps": Metric(totals.tps, "higher")}, {"latency_mean_us": Metric(totals.latency_us, "lower")}
    metrics = mean | tps if rate else tps | mean
    if log.count:
        metrics |= {f"latency_p{it}_us": Metric(log.percentile(it), "lower") for it in _PERCENTILES}
    if hits > 0 and reads >= 0:
        metrics["buffer_hit_percent"] = Metric(100 * hits / (hits + reads), "higher")

    warnings = []
    if totals.failed:
        share = totals.failed / (totals.failed + totals.transactions)
        warnings.append(
            f"failed transactions: {totals.failed:,} ({share:.1%}) met a serialization failure or a deadlock, and "
            "count in no figure; use fewer clients or a larger scale"
        )
    if totals.idle_s and (rate or _STEADY_TPS) >= _STEADY_TPS:
        warnings.append(
            f"stall: nothing was committed for {totals.idle_s:.0f} of {totals.seconds:.0f} s; "
            "look for checkpoints, locks or a slow disk"
        )
    if rate and totals.transactions < (due := rate * totals.seconds) * 0.98 - 4 * math.sqrt(due):
        warnings.append(
            f"missed rate: {totals.tps:,.0f} of {rate:,.0f} tps, so the latencies are mostly time in a queue; "
            "lower the rate, or add clients"
        )
    if log.count < _FEWEST_SAMPLES:
        warnings.append(f"the percentiles rest on {log.count} transactions; raise sampling or the duration")
    if cached and reads > 0.02 * (hits + reads):
        warnings.append(
            f"cold buffers: {reads / (hits + reads):.0%} of the blocks were not in shared buffers, though the data "
            "should fit; lengthen the warm-up, or raise shared_buffers"
        )
    return Measurement(metrics, totals.tps, tuple(warnings))
