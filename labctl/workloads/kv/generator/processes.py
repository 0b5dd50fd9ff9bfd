"""Running the load in several processes on one schedule, and merging their statistics."""

import gc
import math
import multiprocessing
import socket
import time
from multiprocessing.connection import Connection
from typing import Any, Callable, Iterable, Iterator

from .histogram import BUCKETS_PER_E, Histogram
from .loops import FixedRateLoop, IntervalStats, Load, PeakLoop
from .protocol import GeneratorError, Target

_PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "p999": 99.9}
_PR_SET_TIMERSLACK = 29
_START_DELAY_S = 0.02
"""Time for every process to learn when the load starts."""


def error_message(error: Exception, target: Target) -> str:
    """Return the message that the user sees for an error."""
    if isinstance(error, socket.timeout):
        return f"the server at {target.address} gave no answer for {target.timeout_s:g} s; it seems to hang"
    if isinstance(error, ConnectionError):
        return "the server closed the connection; it may have died"
    return str(error)


def _sample_ends(warmup_s: float, duration_s: float) -> "Iterator[tuple[float, bool]]":
    """Yield the end of each sample, and whether it is warm-up. A phase's last sample includes any odd fraction."""
    for start, length, warmup in ((0, warmup_s, True), (warmup_s, duration_s, False)):
        for second in range(1, math.floor(length)):
            yield start + second, warmup
        if length:
            yield start + length, warmup


def _reduce_timer_slack() -> None:
    """Set the timer slack to 1 ns. By default the kernel may fire a timer 50 µs late, to save wake-ups."""
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    except (ImportError, OSError):
        pass  # the loop's lead then covers most of the slack, and the rest shows as send lag


def _run_process(
    pipe: Connection, target: Target, load: Load, phase_s: float, warmup_s: float, duration_s: float
) -> None:
    """Run one load process, whose first request is due `phase_s` after the common start.

    It sends empty statistics once it has connected, and receives the start time. Then it sends the statistics of each
    sample, and last those of the requests that were outstanding at the end. After an error it sends that instead.
    """
    try:
        _reduce_timer_slack()
        gc.disable()
        loop = FixedRateLoop(target, load) if load.rate else PeakLoop(target, load)
        pipe.send(IntervalStats())
        start = pipe.recv()
        loop.start(start + phase_s)
        time.sleep(max(0, start - time.monotonic()))
        cpu_s = time.process_time()
        for end_s, _ in _sample_ends(warmup_s, duration_s):
            stats = IntervalStats()
            loop.run(start + end_s, stats)
            loop.check_timeout()
            stats.cpu_s = time.process_time() - cpu_s
            cpu_s += stats.cpu_s
            pipe.send(stats)
        stats = IntervalStats()
        loop.finish(start + warmup_s + duration_s, stats)
        pipe.send(stats)
    except (GeneratorError, OSError) as error:
        pipe.send(GeneratorError(error_message(error, target)))


def _receive(pipe: Connection, target: Target) -> IntervalStats:
    """Return a load process's next statistics. Raise GeneratorError if it failed, died or hangs."""
    if not pipe.poll(target.timeout_s + 4):
        raise GeneratorError("a generator process hangs, or the server has stopped reading its requests")
    try:
        message: IntervalStats | GeneratorError = pipe.recv()
    except (EOFError, OSError):
        raise GeneratorError("a generator process died") from None
    if isinstance(message, GeneratorError):
        raise message
    return message


def _summary(histogram: Histogram, names: Iterable[str] = _PERCENTILES) -> "dict[str, float]":
    """Return the named percentiles and the mean, in microseconds. An empty histogram gives none."""
    if not histogram.buckets:
        return {}
    values = {name: histogram.percentile_us(_PERCENTILES[name]) for name in names}
    return {name: round(value, 3) for name, value in dict(values, mean=histogram.mean_us()).items()}


def _start_processes(
    target: Target, load: Load, processes: int, warmup_s: float, duration_s: float
) -> "list[Connection]":
    """Start the load processes, each with its share of the clients and the rate. Return a pipe to each."""
    context = multiprocessing.get_context("fork")
    pipes = []
    for index in range(processes):
        share = load._replace(
            clients=(load.clients + index) // processes, rate=load.rate / processes, seed=f"{load.seed} {index}"
        )
        # The processes take turns, so that their requests together are evenly spaced.
        phase_s = index / load.rate if load.rate else 0
        parent_pipe, child_pipe = context.Pipe()
        arguments = (child_pipe, target, share, phase_s, warmup_s, duration_s)
        context.Process(target=_run_process, args=arguments, daemon=True).start()
        child_pipe.close()
        pipes.append(parent_pipe)
    return pipes


def generate(
    target: Target, load: Load, processes: int, warmup_s: float, duration_s: float, report: Callable[..., None]
) -> None:
    """Run the load. Report `started`, then a `second` for each sample, then the `result` of the measured time."""
    pipes = _start_processes(target, load, processes, warmup_s, duration_s)
    for pipe in pipes:
        _receive(pipe, target)
    start = time.monotonic() + _START_DELAY_S
    for pipe in pipes:
        pipe.send(start)
    time.sleep(_START_DELAY_S)
    report("started")
    measured = IntervalStats()
    cpu_s = [0.0] * processes
    previous_s = 0.0
    for end_s, warmup in _sample_ends(warmup_s, duration_s):
        second = IntervalStats()
        for index, pipe in enumerate(pipes):
            stats = _receive(pipe, target)
            second.merge(stats)
            if not warmup:
                cpu_s[index] += stats.cpu_s
        rate = round(second.latency.count() / (end_s - previous_s), 1)
        # Work out only the headline and what the chart shows: this process may share a CPU with the timed ones.
        report("second", elapsed_s=end_s, warmup=warmup, rate=rate, latency_us=_summary(second.latency, ["p50", "p99"]))
        previous_s = end_s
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
