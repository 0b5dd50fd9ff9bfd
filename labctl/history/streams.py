"""Queries over a whole history, whose results may not fit in memory."""

from collections.abc import Iterator
from typing import Any

from labctl.history.serialise import unpack_cores
from labctl.history.store import History
from labctl.model.results import CoreSample


def experiment_ids(history: History) -> list[int]:
    """Oldest first."""
    return [row["id"] for row in history.db.rows("SELECT id FROM experiments ORDER BY id")]


def parameter_names(history: History, experiment: int) -> set[str]:
    query = "SELECT DISTINCT key FROM (SELECT DISTINCT params FROM runs WHERE experiment = ?), json_each(params)"
    return {row["key"] for row in history.db.rows(query, experiment)}


def sample_batches(history: History, run: int, *, warmup: bool) -> Iterator[list[tuple[Any, ...]]]:
    """Rows of time (UTC, in ISO 8601), elapsed_s, rate, latency_us and p99_us."""
    return history.db.stream(
        "SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), elapsed_s, rate, latency_us, p99_us "
        "FROM samples WHERE run = ? AND warmup = ? ORDER BY elapsed_s",
        *(run, warmup),
    )


def core_samples(history: History, experiment: int) -> Iterator[tuple[str, int | None, CoreSample]]:
    """Each with its machine, and the run that was being measured, if any."""
    query = "SELECT host, run, time, cpus, shares, context_switches_per_s FROM cores WHERE experiment = ?"
    for batch in history.db.stream(f"{query} ORDER BY host, time", experiment):
        for machine, run, *packed in batch:
            yield machine, run, unpack_cores(*packed)
