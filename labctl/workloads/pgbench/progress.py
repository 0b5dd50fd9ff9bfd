"""Following a running pgbench, from its first line to its summary.

One process does the warm-up and the measurement, since new backends would have to fault in the shared buffers again.
So the figures are summed from the progress lines, and pgbench is told to stop once the last that counts is in.
"""

import asyncio
from collections.abc import Awaitable, Callable

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.model.results import Sample
from labctl.servers.process import wait_for_end
from labctl.text import last_lines
from labctl.units import format_duration
from labctl.workloads.pgbench.output import Totals, parse_abort, parse_output, parse_progress

SPARE_S = 10
"""Added to `-T`, because pgbench may end without its last progress line, and counts from before it connects."""

_SLACK_S = 0.5  # a progress line can be a little late


async def follow(
    job: Job,
    warmup_s: int,
    duration_s: int,
    timeout_s: float,
    begin: Callable[[], Awaitable[None]],
    sample: Callable[[Sample], None],
) -> Totals:
    """Until the measured time is over. Raises RunFailed if a client gives up, or nothing is committed for too long."""
    totals = None
    if not warmup_s:
        await begin()
        totals = Totals()
    lines, clock = job.lines(), asyncio.get_running_loop().time
    deadline, last_s = clock() + timeout_s + 1, 0.0
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                line = await anext(lines, None)
        except TimeoutError:
            raise RunFailed(
                f"pgbench finished no transaction for {format_duration(timeout_s)}, so it or the server hangs; "
                "if they are only slow, raise the workload's timeout"
            ) from None
        if line is None:
            raise _failure(f"it ended early with status {await job.wait()}: {last_lines(_complaints(job))}")
        if complaint := parse_abort(line):
            raise _failure(complaint)
        if not (progress := parse_progress(line)) or progress.elapsed_s <= last_s:
            continue
        last_s = progress.elapsed_s
        sample(Sample(last_s, totals is None, progress.tps, progress.latency_us))
        if totals is not None:
            totals.add(progress)
            if totals.seconds >= duration_s - _SLACK_S or last_s >= warmup_s + duration_s + SPARE_S - 2:
                return totals
        # On a slow host, the clients may still be connecting when a short warm-up is over.
        elif last_s >= warmup_s - _SLACK_S + (0 if progress.tps else SPARE_S / 2):
            await begin()
            totals = Totals(until_s=last_s)
        if progress.tps:
            deadline = clock() + timeout_s + 1


async def finish(host: Host, job: Job, timeout_s: float) -> None:
    """End pgbench as its own timer would, and check its summary."""
    if job.running:
        await host.run(f"kill -ALRM {job.pid}", check=False)
    status = await wait_for_end(job, timeout_s + 1, "pgbench or the server")
    if problem := parse_output(job.output).problem:
        raise _failure(problem)
    if status:
        raise _failure(f"status {status}: {last_lines(_complaints(job))}")


def _complaints(job: Job) -> str:
    """The summary of a run that failed holds figures that must not be passed on."""
    summary = ("pgbench (", "progress:", "transaction type")
    return "\n".join(it for it in job.output.partition(summary[2])[0].splitlines() if not it.startswith(summary))


def _failure(problem: str) -> RunFailed:
    advice = '; set mode = "write" for scripts that write' if "read-only transaction" in problem else ""
    return RunFailed(f"pgbench failed: {problem}{advice}")
