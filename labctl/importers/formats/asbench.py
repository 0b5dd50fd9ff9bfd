"""The output of Aerospike's asbench, which has a line for each second and no summary. Each stage is a run."""

import re
import statistics
from collections.abc import Iterator, Sequence
from datetime import datetime

from labctl.importers.log import Line, Log, find, split_runs
from labctl.importers.records import ImportedRun, ImportOptions, ParsedFile
from labctl.importers.results import NUMBER, program_run
from labctl.model.results import Metric, Sample

_THREADS = r"Start (\d+) (?:transaction|generator) threads"
_STAGE = r"Stage (\d+): "
_SECOND = r"(?:write|read|delete|udf|txn|total)\(tps=\d"
LANDMARKS = (_THREADS, _STAGE, _SECOND)

_LONGEST_PAUSE_S = 5
"""Lines that are further apart are of different runs."""


def read(log: Log, options: ImportOptions) -> ParsedFile:
    """Return a run for each stage, with the mean of its seconds."""
    parsed = ParsedFile([])
    for stream in log.streams:
        threads = None
        for lines in split_runs(stream, LANDMARKS, repeated=_SECOND):
            threads = find(lines, _THREADS) or threads
            stage = find(lines, _STAGE)
            seconds = [line for line in lines if re.match(_SECOND, line.text)]
            if not seconds and find(lines, _THREADS):
                parsed.warnings.append(f"{log.where(lines[0])}: this asbench run has no results, and was not read")
            params = {"threads": threads, "stage": None if stage == "1" else stage}
            parsed.runs.extend(_run(part, params) for part in _split_at_pauses(seconds))
    return parsed


def _split_at_pauses(seconds: Sequence[Line]) -> Iterator[Sequence[Line]]:
    start = 0
    times = [_time(line) for line in seconds]
    for index in range(1, len(seconds)):
        before, after = times[index - 1], times[index]
        if before and after and not 0 <= (after - before).total_seconds() <= _LONGEST_PAUSE_S:
            yield seconds[start:index]
            start = index
    if seconds:
        yield seconds[start:]


def _time(line: Line) -> datetime | None:
    match = re.search(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d", line.raw)
    try:
        return datetime.fromisoformat(match[0]) if match else None
    except ValueError:
        return None


def _run(seconds: Sequence[Line], params: dict[str, str | None]) -> ImportedRun:
    rates = [_total(line, "tps") for line in seconds]
    failed = sum(_total(line, "timeouts") + _total(line, "errors") for line in seconds)
    operations = {name for line in seconds for name in re.findall(r"(\w+)\(tps=[1-9]", line.text)} - {"total"}
    return program_run(
        "asbench",
        {**params, "operations": "+".join(sorted(operations))},
        {"ops_per_s": Metric(statistics.fmean(rates), "higher")},
        seconds,
        samples=[Sample(second, False, rate) for second, rate in enumerate(rates, 1)],
        warnings=[f"{failed:,.0f} operations failed or timed out"] if failed else [],
    )


def _total(line: Line, name: str) -> float:
    """Return a value of `total(...)`. A workload with one kind of operation may print only that kind."""
    return sum(map(float, re.findall(rf"\b{name}=({NUMBER})", line.text.rpartition("total(")[2])))
