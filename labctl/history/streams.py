"""Queries for exports, whose results may not fit in memory."""

from collections.abc import Iterator
from typing import Any

from labctl.history.serialise import unpack_cores
from labctl.history.store import History
from labctl.model.results import CoreSample


def experiment_ids(history: History) -> list[int]:
    """Return the ids of all experiments, oldest first."""
    return [row["id"] for row in history.db.rows("SELECT id FROM experiments ORDER BY id")]


def parameter_names(history: History, experiment: int) -> set[str]:
    """Return the name of every parameter that any of an experiment's runs has."""
    query = "SELECT DISTINCT key FROM (SELECT DISTINCT params FROM runs WHERE experiment = ?), json_each(params)"
    return {row["key"] for row in history.db.rows(query, experiment)}


def sample_batches(history: History, run: int, *, warmup: bool) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the samples of a run's warm-up, or those after it, in batches.

    Each row holds the time (UTC, in ISO 8601), `elapsed_s`, `rate`, `latency_us` and `p99_us`.
    """
    query = """
        SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), elapsed_s, rate, latency_us, p99_us
        FROM samples WHERE run = ? AND warmup = ? ORDER BY elapsed_s"""
    return history.db.stream(query, run, warmup)


def core_samples(history: History, experiment: int) -> Iterator[tuple[str, int | None, CoreSample]]:
    """Yield each CPU sample of an experiment with its machine, and the id of the run that was being measured."""
    query = """
        SELECT host, run, time, cpus, shares, context_switches_per_s
        FROM cores WHERE experiment = ? ORDER BY host, time"""
    for batch in history.db.stream(query, experiment):
        for machine, run, *columns in batch:
            yield machine, run, unpack_cores(*columns)
