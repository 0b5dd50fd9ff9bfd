"""What pgbench 9.5 and later prints, as records. Pure, since the importer reads other people's output with it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from labctl.text import last_lines

_NUMBER = r"(\d{1,18}(?:\.\d+)?)"
_COUNT = r"(\d{1,18})"
_PROGRESS = re.compile(rf"progress: {_NUMBER} s, {_NUMBER} tps, lat (\S+) ms(?:.*?, {_COUNT} failed)?")
_ABORTED = re.compile(r"(?:pgbench: (?:error|fatal): )?(client \d+ .{0,40}?aborted.*|Run was aborted.*)")
_EPOCH = 1e9  # with --progress-timestamp, progress lines give the time of day


@dataclass(frozen=True)
class Progress:
    elapsed_s: float
    tps: float
    latency_us: float | None
    """None in an interval that finished nothing."""
    failed: int = 0


@dataclass(frozen=True)
class Output:
    """None means that the line was not printed."""

    progress: tuple[Progress, ...]
    version: str | None
    script: str | None
    scale: int | None
    protocol: str | None
    clients: int | None
    threads: int | None
    duration_s: int | None
    """As requested, not as run."""
    rate_limited: bool
    transactions: int | None
    failed: int | None
    skipped: int | None
    tps: float | None
    """Without the time of the first connections."""
    latency_us: float | None
    problem: str | None
    """Why the figures can't be trusted. Before version 12, pgbench exits 0 even when its server has died."""


def parse_progress(line: str) -> Progress | None:
    match = _PROGRESS.match(line)
    if not match:
        return None
    tps = float(match[2])
    latency_us = round(float(match[3]) * 1000, 3) if tps and re.fullmatch(_NUMBER, match[3]) else None
    return Progress(float(match[1]), tps, latency_us, int(match[4] or 0))


def parse_abort(line: str) -> str | None:
    """The complaint, if the line tells of a client that gave up."""
    match = _ABORTED.match(line)
    return " ".join(match[1].split())[:300] if match else None


def parse_output(text: str) -> Output:
    """One run's stdout and stderr, in any order."""

    def word(pattern: str) -> str | None:
        # Anchored, since each of several scripts repeats some lines, indented.
        match = re.search(f"(?m)^{pattern}", text)
        return match[1] if match else None

    def count(label: str) -> int | None:
        found = word(f"{label}: {_COUNT}")
        return None if found is None else int(found)

    lines = text.splitlines()
    tps = word(rf"tps = {_NUMBER} \((?:excluding|without|including reconnection)")
    # 9.5 prints 0.000 where it has not measured.
    latency_ms = float(word(rf"latency average(?::| =) {_NUMBER} ms") or 0)
    transactions = count("number of transactions actually processed")
    problem = next(filter(None, map(parse_abort, lines)), None)
    if not problem and transactions == 0:
        problem = "no transaction was completed"
    elif not problem and tps is None:
        problem = f"there is no summary; the output ends with: {last_lines(text)}"
    return Output(
        progress=_from_start(filter(None, map(parse_progress, lines))),
        version=word(r"pgbench \((\d[\w.]*)"),
        script=word(r"transaction type: (.*\S)"),
        scale=count("scaling factor"),
        protocol=word(r"query mode: (\w+)"),
        clients=count("number of clients"),
        threads=count("number of threads"),
        duration_s=count("duration"),
        rate_limited=word("(rate limit) schedule lag") is not None,
        transactions=transactions,
        failed=count("number of failed transactions"),
        skipped=count("number of transactions skipped"),
        tps=None if tps is None else float(tps),
        latency_us=round(latency_ms * 1000, 3) or None,
        problem=problem,
    )


def _from_start(lines: Iterable[Progress]) -> tuple[Progress, ...]:
    progress = tuple(lines)
    if not progress or progress[0].elapsed_s < _EPOCH:
        return progress
    first = progress[0].elapsed_s
    start = first - (max(1, round(progress[1].elapsed_s - first)) if len(progress) > 1 else 1)
    return tuple(replace(it, elapsed_s=round(it.elapsed_s - start, 3)) for it in progress)


@dataclass
class Totals:
    """The sum of consecutive progress lines. An idle interval counts in the throughput, but not in the latency."""

    until_s: float = 0
    seconds: float = 0
    idle_s: float = 0
    transactions: float = 0
    failed: int = 0
    _latency_sum_us: float = 0

    def add(self, line: Progress) -> None:
        length = max(0.0, line.elapsed_s - self.until_s)
        self.until_s = line.elapsed_s
        self.seconds += length
        self.idle_s += 0 if line.tps else length
        self.transactions += line.tps * length
        self.failed += line.failed
        self._latency_sum_us += (line.latency_us or 0) * line.tps * length

    @property
    def tps(self) -> float:
        return self.transactions / self.seconds

    @property
    def latency_us(self) -> float:
        return self._latency_sum_us / self.transactions
