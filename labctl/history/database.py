"""Opening the history's file, refusing one that must not be touched, and wording SQLite's failures."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlite_utils

from labctl.errors import HistoryError
from labctl.history.schema import migrations

_BUSY_MS = 30_000
_WHOLE_CHECK_BYTES = 128 << 20
_SMALL_TABLES = ("experiments", "hosts", "runs", "metrics")


class Database:
    """One connection, for the thread that opened it. Every failure is a HistoryError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self.translate_errors():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._db = sqlite_utils.Database(path)
        try:
            with self.translate_errors():
                self._db.execute(f"PRAGMA busy_timeout = {_BUSY_MS}")
                if self._pending():
                    self._migrate()
                self._db.execute("PRAGMA foreign_keys = ON")
                self._db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def rows(self, sql: str, *values: object) -> list[dict[str, Any]]:
        with self.translate_errors():
            return list(self._db.query(sql, values))

    def stream(self, sql: str, *values: object) -> Iterator[list[Any]]:
        """Plain rows, a thousand at a time, for results that may not fit in memory."""
        with self.translate_errors():
            cursor = self._db.execute(sql, values)
            while rows := cursor.fetchmany(1000):
                yield rows

    def execute(self, sql: str, *values: object) -> int:
        """Gives the id of the row that it inserted, if any. Outside `transaction` it commits at once."""
        with self.translate_errors():
            return self._db.execute(sql, values).lastrowid or 0

    def insert(self, table: str, **row: object) -> int:
        columns = ", ".join(f'"{name}"' for name in row)
        return self.execute(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(row))})", *row.values())

    def insert_many(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Each row has all the table's columns. One with the same key is replaced."""
        if rows:
            with self.transaction():
                marks = ", ".join("?" * len(rows[0]))
                self._db.conn.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)

    @contextlib.contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing; never await inside. A `durable` one outlives a power cut, for the price of an fsync."""
        connection = self._db.conn
        with self.translate_errors():
            if connection.in_transaction:
                yield
                return
            if durable:
                connection.execute("PRAGMA synchronous = FULL")
            try:
                # A deferred transaction that meets another writer fails at once, whatever the time-out.
                connection.execute("BEGIN IMMEDIATE")
                yield
                connection.commit()
            finally:
                connection.rollback()
                if durable:
                    connection.execute("PRAGMA synchronous = NORMAL")

    def check(self) -> None:
        """Refuse to add to a damaged file. Of a large one, only the tables that hold results are read."""
        with self.translate_errors():
            whole = self.path.stat().st_size < _WHOLE_CHECK_BYTES
            for what in ("1",) if whole else _SMALL_TABLES:
                if (found := self._db.execute(f"PRAGMA quick_check({what})").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(found.splitlines()[-1])

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            advice = "check the file's permissions and the free space there"
            if "full" in str(error):
                advice = "free some space on its disk"
            elif "locked" in str(error):
                advice = "close the other program that is writing to it"
            raise HistoryError(f"the history {self.path} can't be used: {error}; {advice}") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise HistoryError(
                f"the history {self.path} is damaged ({error}) and was left as it is; "
                "move it aside, or save its rows with `sqlite3 FILE .recover`"
            ) from error
        except OSError as error:
            raise HistoryError(
                f"the history {self.path} can't be used: {error.strerror}; mend that, or set LABCTL_HOME"
            ) from error

    def _pending(self) -> bool:
        """Whether migrations are due. It only reads."""
        tables = set(self._db.table_names()) - {migrations.migrations_table}
        applied = {it.name for it in migrations.applied(self._db)}
        known = {it.name for it in migrations._migrations}
        if applied - known:
            raise HistoryError(f"the history {self.path} was written by a newer labctl and was left as it is; upgrade")
        if tables and not applied:
            raise HistoryError(f"{self.path} is not a labctl history; move it aside, or set LABCTL_HOME")
        return applied != known

    def _migrate(self) -> None:
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._db.enable_wal()
            migrations.apply(self._db)
        finally:
            os.close(folder)
