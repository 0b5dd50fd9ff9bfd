"""What a metric's name says: its unit of time, and which way is better."""

import re

from labctl.model.results import Better

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0}

_SPELLINGS = {
    **{unit: unit for unit in SECONDS},
    **dict.fromkeys(("µs", "μs", "usec", "microseconds"), "us"),
    **dict.fromkeys(("msec", "milliseconds"), "ms"),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("nsec", "nanoseconds"), "ns"),
    "minutes": "min",
}
_RATE = re.compile(r"_per_(s|sec|second|min|minute|hour)_|_(tps|qps|rps|ops|iops|tpm|tpmc|nopm|throughput|bandwidth)_")
_BAD = re.compile(r"_(failed|failures?|errors?|retries|skipped|miss(es)?|timeouts?|faults|switches|steal|iowait)_")
_DURATION = re.compile(r"_(latency|lat|time|duration|elapsed|runtime|lag|delay)_|_(ns|us|ms|s|min)_per_")
_TIMED = re.compile(_DURATION.pattern + r"|_(geomean|wall|real|q\d+|p\d+)_")
_CPU = re.compile(r"_(cpu|core)_(?!idle).*percent_|_busy_percent_")


def time_unit(word: str) -> str | None:
    return _SPELLINGS.get(word.strip().lower())


def split_unit(metric: str) -> tuple[str, str | None]:
    """`latency_ms` and `latency (ms)` give `latency` and `ms`. A rate such as `reads_per_s` has no unit of time."""
    match = re.fullmatch(r"(.*?[^_ ])[_ ]*([_ (\[])([^\W_]+)[)\]]?", metric)
    if not match or not (unit := time_unit(match[3])) or _words(match[1]).endswith("_per_"):
        return metric, None
    # `req_sec` is a rate, and `latency_min` a minimum.
    bare = match[3].lower() if match[2] in "_ " else ""
    if bare == "min" or (bare in ("s", "sec", "second") and not _TIMED.search(_words(match[1]))):
        return metric, None
    return match[1], unit


def direction(metric: str) -> Better | None:
    """None where the name doesn't tell, or tells both ways."""
    words = _words(metric)
    if _BAD.search(words) or _CPU.search(words):
        return "lower"
    # Physical reads are a fault in a cached run, and the result of any other.
    if "_physical_" in words:
        return None
    rate, duration = bool(_RATE.search(words)), bool(_DURATION.search(words) or split_unit(metric)[1])
    return None if rate == duration else "higher" if rate else "lower"


def _words(name: str) -> str:
    return "_" + re.sub(r"[\W_]+", "_", name.lower().replace("/", " per ")).strip("_") + "_"
