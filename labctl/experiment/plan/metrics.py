"""Which metrics a recipe's runs can have, so that a misspelt `--metric` is refused before anything is measured."""

import re
from collections.abc import Sequence

from labctl.errors import InputError
from labctl.model.results import CORE_SHARES
from labctl.recipe.model import Case
from labctl.text import suggestion

_OF_HOST = (
    *(f"cpu_{share}_percent" for share in ("busy", *CORE_SHARES)),
    *("server_cpu_us_per_op", "busiest_core_percent", "context_switches_per_s", "load_host_busy_percent"),
)
_LATENCIES = tuple(f"latency_{name}_us" for name in ("mean", "p50", "p95", "p99"))
_OF_SEARCH = ("sustained_per_s", "peak_per_s")
_OF_KIND = {
    "pgbench": ("tps", *_LATENCIES, "buffer_hit_percent", *_OF_SEARCH),
    "slob": ("logical_reads_per_s", "physical_reads_per_s", "latency_mean_us", "server_kernel_percent"),
    "kv": (
        *("ops_per_s", *_LATENCIES, "latency_p999_us", *_OF_SEARCH),
        *("service_p50_us", "send_lag_p50_us", "generator_cpu_percent"),
    ),
    "tpch": ("query_geomean_s",),
}
# Names that depend on the host, or on the user's scripts and queries. Only the runs can tell whether they exist.
_HOST_PATTERN = r"network_interrupts_.+|.+_per_op"
_KIND_PATTERNS = {"pgbench": r"script_.+_(tps|latency_mean_us|latency_p99_us)", "tpch": r".+(?<!_per)_s"}


def require_possible_metric(cases: Sequence[Case], metric: str) -> None:
    """Raise InputError if none of the cases can have this metric."""
    names = {*_OF_HOST, *(name for case in cases for name in _own_metrics(case))}
    patterns = {_HOST_PATTERN, *(_KIND_PATTERNS[case.kind] for case in cases if case.kind in _KIND_PATTERNS)}
    if metric not in names and not any(re.fullmatch(pattern, metric) for pattern in patterns):
        raise InputError(f"--metric: the recipe measures no {metric!r}; {suggestion(metric, names)}")


def _own_metrics(case: Case) -> Sequence[str]:
    if case.kind == "command":
        return [metric["name"] for metric in case.params.model_dump()["metrics"]] or ["elapsed_s"]
    return _OF_KIND[case.kind]
