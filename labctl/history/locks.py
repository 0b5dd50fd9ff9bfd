"""The lock file that shows whether an experiment's worker is alive."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from labctl.errors import InputError

# The lock file also reserves disk space. On a full disk, the worker empties it to be able to record its end.
_RESERVED_BYTES = 1 << 20
# `worker_alive` holds the lock for a moment, so a busy lock is tried for a second before it counts as a worker's.
_LOCK_ATTEMPTS = 50
_LOCK_RETRY_S = 0.02


def worker_file(history: Path, experiment: int, suffix: str) -> Path:
    """Return the path of a worker's `lock` or `log` file, given the path of the history."""
    return history.parent / "workers" / f"{experiment}.{suffix}"


def take_lock(history: Path, experiment: int) -> BinaryIO:
    """Lock an experiment, and return the open lock file. Raise InputError if a worker holds the lock.

    The lock belongs to the open file, so the process that starts a worker can pass it on without releasing it.
    """
    path = worker_file(history, experiment, "lock")
    path.parent.mkdir(exist_ok=True)
    file = path.open("ab", buffering=0)
    for _ in range(_LOCK_ATTEMPTS):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_RETRY_S)
            continue
        file.write(bytes(max(0, _RESERVED_BYTES - path.stat().st_size)))
        return file
    file.close()
    raise InputError(f"experiment {experiment} is running; `labctl stop {experiment}` ends it")


@contextlib.contextmanager
def worker_alive(history: Path, experiment: int) -> Iterator[bool]:
    """Yield whether the experiment has a live worker. If it has none, none can start during the block."""
    try:
        file = worker_file(history, experiment, "lock").open("rb")
    except FileNotFoundError:
        yield False
        return
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            alive = False
        except BlockingIOError:
            alive = True
        yield alive
