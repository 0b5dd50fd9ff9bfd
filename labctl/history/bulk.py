"""Writing many runs at once, without keeping other writers waiting.

The rows first go into temporary tables, which need no lock on the history. One short transaction then copies them, so
readers see all or none of them, also after a kill or on a full disk.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import metadata

from labctl.errors import HistoryError
from labctl.history.database import Database, Row
from labctl.history.serialise import experiment_to_row, host_to_row, json_text, run_to_row
from labctl.model.experiment import DEFAULT_RISK, Experiment
from labctl.model.results import Run, Sample
from labctl.text import escape_surrogates

_BATCH_ROWS = 2000
_ID_COLUMNS = {
    "experiments": {"id": "experiments"},
    "hosts": {"experiment": "experiments"},
    "host_values": {"experiment": "experiments"},
    "states": {"id": "states", "experiment": "experiments"},
    "runs": {"id": "runs", "experiment": "experiments", "state": "states"},
    "metrics": {"run": "runs"},
    "outputs": {"run": "runs"},
    "samples": {"run": "runs"},
}
"""The tables in the order of their references, each with its columns that hold an id, and the table of that id."""


class BulkWriter:
    """Collects experiments and runs, and then adds them to the history at once. `bulk_writer` makes one.

    Until then, ids count from 1, and experiment 1 may stand for one that the history has already.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._version = metadata.version("labctl")
        self._columns: dict[str, Sequence[str]] = {}
        self._waiting: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._experiment_count = 0
        self._run_ids = itertools.count(1)
        self._state_ids: dict[tuple[int, str], int] = {}

    def add_experiment(self, experiment: Experiment) -> int:
        """Add an experiment with its hosts, and return the number by which `add_run` knows it."""
        self._experiment_count += 1
        id = self._experiment_count
        self._add("experiments", {"id": id, **experiment_to_row(replace(experiment, version=self._version))})
        for record in experiment.hosts:
            self._add("hosts", host_to_row(id, record))
            if record.risk != DEFAULT_RISK:
                risk = json_text(record.risk)
                self._add("host_values", {"experiment": id, "host": record.host, "name": "risk", "value": risk})
        return id

    def add_run(self, experiment: int, run: Run, output: str = "", samples: Iterable[Sample] = ()) -> None:
        """Add a run with its metrics, raw output and samples. All their values must be finite."""
        id = next(self._run_ids)
        state_id = self._add_state(experiment, json_text(run.state.to_json())) if run.state else None
        self._add("runs", {"id": id, **run_to_row(run, experiment, run.host, state_id)})
        for position, (name, metric) in enumerate(run.metrics.items()):
            row = {"run": id, "position": position, "metric": name, "value": metric.value, "better": metric.better}
            self._add("metrics", row)
        if output:
            self._add("outputs", {"run": id, "output": escape_surrogates(output)})
        for sample in {sample.elapsed_s: sample for sample in samples}.values():
            figures = {"rate": sample.rate, "latency_us": sample.latency_us, "p99_us": sample.p99_us}
            self._add("samples", {"run": id, "elapsed_s": sample.elapsed_s, "warmup": sample.warmup, **figures})

    @contextlib.contextmanager
    def commit(self, into: int | None = None) -> Iterator[list[int]]:
        """Copy everything into the history, in one transaction with the block. Yield the ids of the experiments.

        With `into`, the runs of experiment 1 go into that stored experiment.
        """
        for table in self._columns:
            self._flush(table)
        with self._db.transaction(durable=True):
            offsets = {table: self._last_id(table) for table in ("experiments", "states", "runs")}
            if into is not None:
                offsets["experiments"] = into - 1
            yield [offsets["experiments"] + number for number in range(1, max(1, self._experiment_count) + 1)]
            for table, ids in _ID_COLUMNS.items():
                if columns := self._columns.get(table):
                    values = (f'"{name}" + {offsets[ids[name]]}' if name in ids else f'"{name}"' for name in columns)
                    query = f"SELECT {', '.join(values)} FROM temp.new_{table}"
                    self._db.execute(f"INSERT INTO main.{table} ({_quoted(columns)}) {query}")

    def discard(self) -> None:
        """Drop the temporary tables. If that fails, they go when the connection is closed."""
        with contextlib.suppress(HistoryError):
            for table in self._columns:
                self._db.execute(f"DROP TABLE IF EXISTS temp.new_{table}")

    def _add_state(self, experiment: int, text: str) -> int:
        if (experiment, text) not in self._state_ids:
            id = self._state_ids[experiment, text] = len(self._state_ids) + 1
            self._add("states", {"id": id, "experiment": experiment, "state": text})
        return self._state_ids[experiment, text]

    def _add(self, table: str, row: Row) -> None:
        if table not in self._columns:
            self._columns[table] = list(row)
            self._db.execute(f"CREATE TABLE temp.new_{table} ({_quoted(row)})")
        self._waiting[table].append(tuple(row.values()))
        if len(self._waiting[table]) >= _BATCH_ROWS:
            self._flush(table)

    def _flush(self, table: str) -> None:
        placeholders = ", ".join("?" * len(self._columns[table]))
        self._db.fill_temporary(f"INSERT INTO temp.new_{table} VALUES ({placeholders})", self._waiting.pop(table, []))

    def _last_id(self, table: str) -> int:
        """Return the highest id that a table has, or had before a deletion."""
        query = f"""SELECT max(coalesce((SELECT max(id) FROM main.{table}), 0),
                               coalesce((SELECT seq FROM main.sqlite_sequence WHERE name = ?), 0)) AS id"""
        return int(self._db.rows(query, table)[0]["id"])


@contextlib.contextmanager
def bulk_writer(db: Database) -> Iterator[BulkWriter]:
    """Yield a writer. What the block has not committed is discarded."""
    writer = BulkWriter(db)
    try:
        yield writer
    finally:
        writer.discard()


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)
