"""The names of the metrics that each of the user's pgbench scripts gets."""

import re

_MEAN_LATENCY = re.compile(r"script_(.+)_latency_mean_us")


def script_metric(script: str, metric: str) -> str:
    """Return the name of one script's part of a metric, such as `script_lookup_tps`."""
    return f"script_{script}_{metric}"


def script_of_mean_latency(metric: str) -> str | None:
    """Return the script whose mean latency a metric is, or None for any other metric."""
    match = _MEAN_LATENCY.fullmatch(metric)
    return match[1] if match else None
