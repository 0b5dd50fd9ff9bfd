"""The connection to the history: opening and migrating the file, transactions, and SQLite's errors as messages.

sqlite-utils builds the statements that write whole rows. It is imported on the first such write, because importing it
takes longer than most commands spend reading the history. Don't use its `upsert`: that tests for SQLite's support by
creating a table, and if the disk is full it falls back to a statement that drops the row without an error.
"""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labctl.errors import HistoryError
from labctl.history.schema import MIGRATIONS

if TYPE_CHECKING:
    import sqlite_utils

Row = Mapping[str, Any]
"""Values by column name."""

_BUSY_TIMEOUT_S = 30
_PRIVATE = 0o600
_BATCH_ROWS = 1000
_FULL_CHECK_LIMIT_BYTES = 128 << 20
_RESULT_TABLES = ("experiments", "hosts", "runs", "metrics")
_MIGRATIONS_TABLE = "_sqlite_migrations"
_MIGRATION_SET = "labctl"


class HistoryBusy(HistoryError):
    """Another connection is writing to the history."""


class Database:
    """One connection, for the thread that opened it. Every failure is raised as a HistoryError.

    A write outside `transaction` is committed at once. A file that the user may not change is opened read-only.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checkpoint_due = False
        with self.translate_errors():
            _create_private(path)
            # SQLite keeps two more files beside the history, so writing needs the folder too.
            self.read_only = not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK))
            self._connection = _connect_read_only(path) if self.read_only else _connect(path.absolute().as_uri())
        try:
            with self.translate_errors():
                if self._needs_migration():
                    if self.read_only:
                        self._use_temporary_copy()
                    self._migrate()
                self._connection.execute(f"PRAGMA query_only = {self.read_only}")
                self._connection.execute("PRAGMA foreign_keys = ON")
                self._connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def rows(self, sql: str, *values: object) -> list[dict[str, Any]]:
        """Run a query, and return all its rows as dicts."""
        with self.translate_errors():
            cursor = self._connection.execute(sql, values)
            columns = [column[0] for column in cursor.description]
            return [dict(zip(columns, row, strict=True)) for row in cursor]

    def stream(self, sql: str, *values: object) -> Iterator[list[Any]]:
        """Run a query whose result may not fit in memory, and yield its rows as batches of tuples."""
        with self.translate_errors():
            cursor = self._connection.execute(sql, values)
            while batch := cursor.fetchmany(_BATCH_ROWS):
                yield batch

    def execute(self, sql: str, *values: object) -> None:
        """Run one statement."""
        with self.translate_errors():
            self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Run one statement for each row, in one transaction.

        Use this for what is written every second: it takes a small fraction of the CPU time of `insert`.
        """
        if rows:
            with self.transaction():
                self._connection.executemany(sql, rows)

    def fill_temporary(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Like `execute_many`, for a statement that writes to a temporary table. This takes no lock on the history."""
        with self.translate_errors(), self._connection:
            self._connection.execute("BEGIN DEFERRED")
            self._connection.executemany(sql, rows)

    def insert(self, table: str, row: Row, *, replace: bool = False) -> int:
        """Insert a row, and return its rowid. With `replace`, it takes the place of one that has the same key."""
        with self.transaction():
            return self._utils.table(table).insert(dict(row), replace=replace).last_rowid or 0

    def update(self, table: str, rowid: int, row: Row) -> None:
        """Set some columns of the row with this rowid."""
        with self.transaction():
            self._utils.table(table).update(rowid, dict(row))

    @contextlib.contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Commit all the block's writes or none. Inside another transaction, join that one. Never await in the block.

        A `durable` transaction survives a power cut, and is in a copy of the file, at the price of a few fsyncs.
        """
        connection = self._connection
        with self.translate_errors():
            if connection.in_transaction:
                yield
                return
            if durable:
                connection.execute("PRAGMA synchronous = FULL")
            try:
                # A deferred transaction that meets another writer fails at once, without waiting for the busy timeout.
                connection.execute("BEGIN IMMEDIATE")
                yield
                connection.commit()
            finally:
                connection.rollback()
                if durable:
                    connection.execute("PRAGMA synchronous = NORMAL")
        if durable:
            self._checkpoint_due = True
            self.checkpoint_if_due()

    def checkpoint_if_due(self) -> None:
        """Move the last durable transaction from the write-ahead log into the file itself, without waiting.

        A reader can prevent that for as long as its query lasts, so a long-lived writer calls this regularly.
        """
        if self._checkpoint_due:
            # The transaction is safe in the log, so even a full disk is no reason to fail it.
            with contextlib.suppress(sqlite3.OperationalError):
                busy, logged, moved = self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                self._checkpoint_due = bool(busy) or moved < logged

    @contextlib.contextmanager
    def without_waiting(self) -> Iterator[None]:
        """Have the block's writes raise HistoryBusy at once if another connection is writing."""
        self.execute("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            self.execute(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_S * 1000}")

    def can_be_made_private(self) -> bool:
        """Return True if other users have access to the history, and this user owns it and may change it."""
        with self.translate_errors():
            file = self.path.stat()
        return bool(file.st_mode & 0o077) and file.st_uid == os.geteuid() and not self.read_only

    def make_private(self) -> None:
        """Take away other users' access to the history's files."""
        with self.translate_errors():
            for suffix in ("", "-wal", "-shm"):
                file = Path(f"{self.path.resolve()}{suffix}")
                if file.exists() and file.stat().st_mode & 0o077:
                    file.chmod(_PRIVATE)

    def check(self) -> None:
        """Raise HistoryError if the file is damaged. In a large file, only the tables that hold results are checked."""
        with self.translate_errors():
            if self.path.stat().st_size < _FULL_CHECK_LIMIT_BYTES:
                statements = ["PRAGMA quick_check(1)"]  # stops at the first error
            else:
                statements = [f"PRAGMA quick_check({table})" for table in _RESULT_TABLES]
            for statement in statements:
                (result,) = self._connection.execute(statement).fetchone()
                if result != "ok":
                    raise sqlite3.DatabaseError(result.splitlines()[-1])

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise the block's SQLite and file errors as HistoryError, with advice."""
        try:
            yield
        except sqlite3.OperationalError as error:
            error_type = HistoryBusy if "locked" in str(error) else HistoryError
            raise error_type(f"the history {self.path} can't be used: {error}; {_advice(str(error))}") from error
        except sqlite3.DatabaseError as error:
            # Its subclasses, such as IntegrityError, mean a bug in labctl and not a damaged file.
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise HistoryError(
                f"the history {self.path} is damaged ({error}) and was left unchanged; "
                "move it aside, or save its rows with `sqlite3 FILE .recover`"
            ) from error
        except OSError as error:
            raise HistoryError(
                f"the history {self.path} can't be used: {error.strerror}; fix that, or set LABCTL_HOME"
            ) from error

    @cached_property
    def _utils(self) -> "sqlite_utils.Database":
        import sqlite_utils

        return sqlite_utils.Database(self._connection, execute_plugins=False)

    def _needs_migration(self) -> bool:
        """Return True if a migration is due, without writing. Refuse a newer history, or another program's file."""
        tables = {row["name"] for row in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
        applied = set()
        if _MIGRATIONS_TABLE in tables:
            query = f"SELECT name FROM {_MIGRATIONS_TABLE} WHERE migration_set = ?"
            applied = {row["name"] for row in self.rows(query, _MIGRATION_SET)}
        if applied - MIGRATIONS.keys():
            raise HistoryError(
                f"the history {self.path} was written by a newer labctl and was left unchanged; upgrade labctl"
            )
        if tables - {_MIGRATIONS_TABLE} and not applied:
            raise HistoryError(f"{self.path} is not a labctl history; move it aside, or set LABCTL_HOME")
        return applied != MIGRATIONS.keys()

    def _use_temporary_copy(self) -> None:
        """Switch to a copy that can be migrated, and that SQLite deletes when it is closed."""
        with contextlib.closing(self._connection) as original:
            self._connection = _connect("file:")
            original.backup(self._connection)

    def _migrate(self) -> None:
        """Apply the migrations that are due. A lock on the folder keeps two processes from doing so at once."""
        import sqlite_utils

        migrations = sqlite_utils.Migrations(_MIGRATION_SET)
        for name, script in MIGRATIONS.items():
            migrations(name=name)(_migration(script))
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._utils.enable_wal()
            migrations.apply(self._utils)
        finally:
            os.close(folder)


def _create_private(path: Path) -> None:
    """Create an empty history that only the user can read, unless there is one. It will hold recipes' secrets."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    # An existing file is never opened here, because closing it would drop the locks of this process's connections.
    with contextlib.suppress(FileExistsError):
        path.resolve().touch(_PRIVATE, exist_ok=False)


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, timeout=_BUSY_TIMEOUT_S, isolation_level=None)


def _connect_read_only(path: Path) -> sqlite3.Connection:
    """Open a history without creating any file beside it, and with the runs that are only in its write-ahead log."""
    path = path.resolve()
    if not os.path.exists(f"{path}-wal"):
        return _connect(f"{path.as_uri()}?immutable=1")
    if os.path.exists(f"{path}-shm"):
        return _connect(f"{path.as_uri()}?mode=ro")
    # In exclusive mode SQLite keeps the log's index in memory, and with this VFS it takes no lock to do so.
    connection = _connect(f"{path.as_uri()}?mode=ro&vfs=unix-none")
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def _migration(script: str) -> Callable[..., Any]:
    """Return the function that sqlite-utils calls to apply a migration's SQL."""
    return lambda db: db.executescript(script)


def _advice(error: str) -> str:
    """Return what to do about one of SQLite's operational errors."""
    if "full" in error:
        return "free some space on its disk"
    if "readonly" in error:
        return "to change it, make it and its folder writable, or set LABCTL_HOME to a copy"
    if "locked" in error:
        return "close the other program that is writing to it"
    return "check the file's permissions and the free space on its disk"
