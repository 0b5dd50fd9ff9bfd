"""What a metric's name tells: its unit of time, and whether higher or lower is better."""

import re
import unicodedata
from functools import lru_cache

from labctl.model.results import Better

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0}
_UNIT_SPELLINGS = {
    **{unit: unit for unit in _SECONDS},
    **dict.fromkeys(("µs", "μs", "usec", "microseconds"), "us"),
    **dict.fromkeys(("msec", "milliseconds"), "ms"),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("nsec", "nanoseconds"), "ns"),
    "minutes": "min",
}
_NAME_WITH_SUFFIX = re.compile(r"(?P<stem>.*?[^_ ])[_ ]*(?P<separator>[_ (\[])(?P<suffix>[^\W_]+)[)\]]?")

# These are matched against the result of `_underscored`.
_RATE = re.compile(r"_per_(s|sec|second|min|minute|hour)_|_(tps|qps|rps|ops|iops|tpm|tpmc|nopm|throughput|bandwidth)_")
_UNWANTED = re.compile(r"_(failed|failures?|errors?|retries|skipped|miss(es)?|timeouts?|faults|switches|steal|iowait)_")
_DURATION = re.compile(r"_(latency|lat|time|duration|elapsed|runtime|lag|delay)_|_(ns|us|ms|s|min)_per_")
_MEASURED_IN_TIME = re.compile(_DURATION.pattern + r"|_(geomean|wall|real|q\d+|p\d+)_")
_CPU_USE = re.compile(r"_(cpu|core)_(?!idle).*percent_|_busy_percent_")


def time_unit(spelling: str) -> str | None:
    """Return `ns`, `us`, `ms`, `s` or `min` for any spelling of those units, and None for other text."""
    return _UNIT_SPELLINGS.get(spelling.strip().lower())


def convert_time(value: float, unit: str, new_unit: str) -> float:
    """Convert between two units of time. The result is rounded to 15 digits, so that 1.09 ms is exactly 1090 us."""
    return float(f"{value * _SECONDS[unit] / _SECONDS[new_unit]:.15g}")


@lru_cache(maxsize=1024)
def split_unit(metric: str) -> tuple[str, str | None]:
    """Split a name such as `latency_ms` or `latency (ms)` into its stem and its unit of time.

    For a name without such a unit, including a rate such as `reads_per_s`, return the whole name and None.
    """
    match = _NAME_WITH_SUFFIX.fullmatch(metric)
    if not match:
        return metric, None
    stem, suffix = match["stem"], match["suffix"].lower()
    unit = time_unit(suffix)
    if not unit or _underscored(stem).endswith("_per_"):
        return metric, None
    if match["separator"] in "_ ":
        # Outside brackets these suffixes are ambiguous: `latency_min` is a minimum, and `req_sec` is a rate.
        if suffix == "min":
            return metric, None
        if suffix in ("s", "sec", "second") and not _MEASURED_IN_TIME.search(_underscored(stem)):
            return metric, None
    return stem, unit


@lru_cache(maxsize=1024)
def direction(metric: str) -> Better | None:
    """Return whether higher or lower is better, or None if the name suggests neither or both."""
    name = _underscored(metric)
    if _UNWANTED.search(name) or _CPU_USE.search(name):
        return "lower"
    # Physical reads are unwanted in a run that should be cached, and are the throughput of any other.
    if "_physical_" in name:
        return None
    is_rate = bool(_RATE.search(name))
    is_duration = bool(_DURATION.search(name) or split_unit(metric)[1])
    if is_rate == is_duration:
        return None
    return "higher" if is_rate else "lower"


def metric_name(label: str) -> str:
    """Return labctl's name for a metric that a heading describes: `Throughput (ops/sec)` becomes `ops_per_s`."""
    stem, unit = split_unit(unicodedata.normalize("NFKC", label))
    name = _underscored(stem.replace("%", " percent "))
    name = re.sub(r"_per_(sec|second)_", "_per_s_", name)
    name = re.sub(r"_(transactions|trans|txns?|tx)_per_s_", "_tps_", name)
    name = re.sub(r"_(ops?|operations|reqs?|requests)_per_s_|_rps_", "_ops_per_s_", name)
    name = re.sub(r"_throughput_(?=tps_|qps_|ops_per_s_)", "_", name)
    return f"{name}{unit or ''}".strip("_")


def _underscored(name: str) -> str:
    """Return a name in lower case with `_` around each word: `Ops/sec` becomes `_ops_per_sec_`."""
    return "_" + re.sub(r"[\W_]+", "_", name.lower().replace("/", " per ")).strip("_") + "_"
