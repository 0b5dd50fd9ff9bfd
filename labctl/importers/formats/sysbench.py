"""sysbench's output, from version 0.4 on: the database tests, and cpu, memory, fileio, threads and mutex."""

import re
from collections.abc import Sequence

from labctl.importers.log import Line, Log, find, split_runs
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, latency, program_run
from labctl.model.results import Metric, Sample

_INTERVAL = r"\[ *\d+s ?\] "
_TRANSACTIONS = rf"transactions: +\d+ +\(({NUMBER}) per sec"
_ORDER = (
    r"sysbench v?\d+\.\d+",
    r"Running the test with following options",
    r"Number of threads: \d",
    r"Threads started!",
    _INTERVAL,
    r"(?:SQL statistics|OLTP test statistics|CPU speed|File operations):"
    r"|(?:Total operations|Operations performed): +\d",
    rf"{_TRANSACTIONS}|events per second: +\d",
    r"General statistics:|Test execution summary:|events/s \(eps\):",
    r"(?:total time|time elapsed): +\d",
    r"total number of events: +\d",
    r"Threads fairness:",
)
LANDMARKS = _ORDER

_PARAMETERS = {
    "threads": r"Number of threads: (\d+)",
    "rate": r"Target transaction rate: (\d+)",
    "primes": r"(?:Prime numbers limit|Maximum prime number checked in CPU test): (\d+)",
    "block": r"(?:block size:|Block size|Memory block size:) (\S+)",
    "operation": r"(?:operation|Memory operations type): (\w+)",
    "scope": r"(?:scope|Memory scope type): (\w+)",
    "access": r"Doing ((?:random|sequential) \S+)",
    "flags": r"Extra file open flags: ([a-z].*)",
}
_TESTS = {
    "oltp": r"(transactions:) ",
    "cpu": r"(CPU speed|Prime numbers limit|Doing CPU|events per second)",
    "fileio": r"(File operations|Extra file open flags|read: +IOPS|Operations performed: +\d+ [Rr]ead)",
    "memory": r"(Total operations|Operations performed|Running memory speed test)",
}
_RATES = (
    rf"events per second: +({NUMBER})",
    rf"(?:Total operations|Operations performed): \d+ \( *({NUMBER}) (?:per second|ops/sec)",
    rf"({NUMBER}) Requests/sec executed",
    rf"events/s \(eps\): +({NUMBER})",
)


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each summary, and a warning for each run that has none."""
    parsed = ParsedFile([])
    for stream in log.streams:
        for lines in split_runs(stream, _ORDER, repeated=_INTERVAL):
            if rates := _rates(lines):
                parsed.runs.append(_run(lines, rates))
            elif find(lines, rf"(Threads started!|FATAL|{_INTERVAL}(?:thds|threads|reads)|total number of events)"):
                parsed.warnings.append(f"{log.where(lines[0])}: this sysbench run has no summary, and was not read")
    return parsed


def _rates(lines: Sequence[Line]) -> dict[str, float]:
    """Return a run's throughput, the headline first, or nothing if the summary is missing."""
    if tps := find(lines, _TRANSACTIONS):
        queries = find(lines, rf"queries: +\d+ +\(({NUMBER}) per sec")
        return {"tps": float(tps), **({"queries_per_s": float(queries)} if queries else {})}
    reads, writes = (find(lines, rf"{name}(?:s/s: +|: +IOPS=)({NUMBER})") for name in ("read", "write"))
    if reads and writes:
        return {"ops_per_s": round(float(reads) + float(writes), 2)}
    if rate := next(filter(None, (find(lines, pattern) for pattern in _RATES)), None):
        return {"ops_per_s": float(rate)}
    events = find(lines, rf"total number of events: +({NUMBER})")
    seconds = float(find(lines, rf"total time: +({NUMBER})s") or 0)
    return {"ops_per_s": float(events) / seconds} if events and seconds else {}


def _run(lines: Sequence[Line], rates: dict[str, float]) -> ImportedRun:
    params = {name: find(lines, pattern) for name, pattern in _PARAMETERS.items()}
    params["test"] = next((test for test, pattern in _TESTS.items() if find(lines, pattern)), None)
    if params["test"] == "oltp":
        params["mode"] = _mode(lines)
    elif not params["test"] and params["threads"] and params["threads"] == find(lines, r"total number.*: +(\d+)"):
        params["test"] = "mutex"  # It prints no name, but is the only test with one event for each thread.
    metrics = {name: Metric(rate, "higher") for name, rate in rates.items()}
    latencies = _latencies(lines)
    errors = int(find(lines, r"(?:ignored errors|deadlocks): +(\d{1,18}) ") or 0)
    return program_run(
        "sysbench",
        params,
        latencies | metrics if params["rate"] else metrics | latencies,
        lines,
        samples=_samples(lines),
        warnings=[f"{errors:,} errors were ignored, and their transactions tried again"] if errors else [],
    )


def _mode(lines: Sequence[Line]) -> str | None:
    """Return the kind of a database test. The output doesn't name the script, so this goes by its queries."""
    reads, writes, transactions = (find(lines, rf"{label}: +(\d+)") for label in ("read", "write", "transactions"))
    if reads is None or writes is None:
        return None
    if writes == "0":
        return "point-select" if reads == transactions else "read"
    return "write" if reads == "0" else "rw"


def _latencies(lines: Sequence[Line]) -> dict[str, Metric]:
    metrics: dict[str, Metric] = {}
    for line in lines:
        if match := re.fullmatch(rf"(?:avg|(?:approx\. +)?(\d+)(?:th)? percentile): +({NUMBER})(ms|s)?", line.text):
            metrics = latency(match[1] or "mean", match[2], match[3] or "ms") | metrics
    return dict(sorted(metrics.items()))


def _samples(lines: Sequence[Line]) -> list[Sample]:
    samples = []
    for line in lines:
        if match := re.match(rf"\[ *({NUMBER})s ?\] .*?\b[te]ps: ({NUMBER})", line.text):
            p99_ms = re.search(rf"lat \(ms,99%\): ({NUMBER})", line.text)
            p99_us = round(float(p99_ms[1]) * 1000, 3) if p99_ms else None
            samples.append(Sample(float(match[1]), False, float(match[2]), p99_us=p99_us or None))
    return samples
