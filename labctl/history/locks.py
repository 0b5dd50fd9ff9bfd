"""The lock that a worker holds for as long as it lives, and the log beside it."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from labctl.errors import InputError

# The lock's file is also room held back: emptying it lets a worker record its end on a full disk.
_RESERVE_BYTES = 1 << 20


def worker_file(history: Path, experiment: int, suffix: str) -> Path:
    return history.parent / "workers" / f"{experiment}.{suffix}"


def take_lock(history: Path, experiment: int) -> BinaryIO:
    """Held by whoever has the open file, so a starter can hand it to the worker without a gap."""
    path = worker_file(history, experiment, "lock")
    path.parent.mkdir(exist_ok=True)
    file = path.open("ab", buffering=0)
    # Readers hold it for a moment when they look.
    for _ in range(50):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
            continue
        file.write(bytes(max(0, _RESERVE_BYTES - path.stat().st_size)))
        return file
    file.close()
    raise InputError(f"experiment {experiment} is running; `labctl stop {experiment}` ends it")


@contextlib.contextmanager
def worker_alive(history: Path, experiment: int) -> Iterator[bool]:
    """If it is not, none can start within the block."""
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
