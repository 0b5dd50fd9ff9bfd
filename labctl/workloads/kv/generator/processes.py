"""Several load processes on one schedule, and the sum of what they saw."""

import gc
import math
import multiprocessing
import socket
import time
from multiprocessing.connection import Connection
from typing import Any, Callable, Iterable, Iterator

from .histogram import BUCKETS_PER_E, Histogram
from .loops import FixedRate, IntervalStats, Load, Peak
from .protocol import Failure, Target

_PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "p999": 99.9}


def explain(error: Exception, target: Target) -> str:
    if isinstance(error, socket.timeout):
        return f"the server at {target.address} gave no answer for {target.timeout_s:g} s; it seems to hang"
    if isinstance(error, ConnectionError):
        return "the server closed the connection; it may have died"
    return str(error)


def _ticks(warmup_s: float, duration_s: float) -> "Iterator[tuple[float, bool]]":
    """The end of each sample, and whether it is warm-up. A phase's last sample takes up any part of a second."""
    for start, length, warmup in ((0, warmup_s, True), (warmup_s, duration_s, False)):
        for second in range(1, math.floor(length)):
            yield start + second, warmup
        if length:
            yield start + length, warmup


def _sharpen_timers() -> None:
    """By default the kernel may let a timer fire 50 µs late, to save wake-ups."""
    try:
        import ctypes

        ctypes.CDLL(None).prctl(29, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_TIMERSLACK, 1 ns
    except (ImportError, OSError):
        pass  # the loop's lead then covers most of the slack, and the rest shows as send lag


def _work(pipe: Connection, target: Target, load: Load, phase_s: float, warmup_s: float, duration_s: float) -> None:
    try:
        _sharpen_timers()
        gc.disable()
        loop = (FixedRate if load.rate else Peak)(target, load)
        pipe.send(IntervalStats())
        start = pipe.recv()
        loop.start(start + phase_s)
        time.sleep(max(0, start - time.monotonic()))
        cpu_s = time.process_time()
        for tick, _ in _ticks(warmup_s, duration_s):
            tally = IntervalStats()
            loop.run(start + tick, tally)
            loop.check_progress()
            tally.cpu_s = time.process_time() - cpu_s
            cpu_s += tally.cpu_s
            pipe.send(tally)
        tally = IntervalStats()
        loop.finish(start + warmup_s + duration_s, tally)
        pipe.send(tally)
    except (Failure, OSError) as error:
        pipe.send(Failure(explain(error, target)))


def _receive(pipe: Connection, target: Target) -> IntervalStats:
    if not pipe.poll(target.timeout_s + 4):
        raise Failure("a generator process hangs, or the server has stopped reading its requests")
    try:
        message: IntervalStats | Failure = pipe.recv()
    except (EOFError, OSError):
        raise Failure("a generator process died") from None
    if isinstance(message, Failure):
        raise message
    return message


def _summary(histogram: Histogram, names: Iterable[str] = _PERCENTILES) -> "dict[str, float]":
    if not histogram.buckets:
        return {}
    figures = {name: histogram.percentile_us(_PERCENTILES[name]) for name in names}
    return {name: round(value, 3) for name, value in dict(figures, mean=histogram.mean_us()).items()}


def _start(target: Target, load: Load, processes: int, warmup_s: float, duration_s: float) -> "list[Connection]":
    context, pipes = multiprocessing.get_context("fork"), []
    for index in range(processes):
        share = load._replace(
            clients=(load.clients + index) // processes, rate=load.rate / processes, seed=f"{load.seed} {index}"
        )
        phase_s = index / load.rate if load.rate else 0
        ours, theirs = context.Pipe()
        context.Process(target=_work, args=(theirs, target, share, phase_s, warmup_s, duration_s), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    return pipes


def generate(
    target: Target, load: Load, processes: int, warmup_s: float, duration_s: float, report: Callable[..., None]
) -> None:
    """Reports `started`, a `second` for each sample, and the `result` of the time after the warm-up."""
    pipes = _start(target, load, processes, warmup_s, duration_s)
    for pipe in pipes:
        _receive(pipe, target)
    start = time.monotonic() + 0.02
    for pipe in pipes:
        pipe.send(start)
    time.sleep(0.02)
    report("started")
    measured, cpu_s, before = IntervalStats(), [0.0] * processes, 0.0
    for tick, warmup in _ticks(warmup_s, duration_s):
        second = IntervalStats()
        for index, pipe in enumerate(pipes):
            tally = _receive(pipe, target)
            second.merge(tally)
            cpu_s[index] += 0 if warmup else tally.cpu_s
        rate = round(second.latency.count() / (tick - before), 1)
        # Only the headline and what the chart shows, since this process may share a CPU with those that are timed.
        report("second", elapsed_s=tick, warmup=warmup, rate=rate, latency_us=_summary(second.latency, ["p50", "p99"]))
        before = tick
        if not warmup:
            measured.merge(second)
    answered = measured.latency.count()
    for pipe in pipes:
        measured.merge(_receive(pipe, target))
    result: dict[str, Any] = {
        "answered": answered,
        "queued": measured.queued,
        "unsent": measured.unsent,
        "cpu_percent": round(100 * max(cpu_s) / duration_s, 1),
        "latency_us": _summary(measured.latency),
        "service_us": _summary(measured.service),
        "lag_us": _summary(measured.lag),
        "histogram": {"buckets_per_e": BUCKETS_PER_E, "counts": sorted(measured.latency.buckets.items())},
    }
    report("result", **result)
