"""Starting the worker process that runs an experiment."""

import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from labctl.errors import LabError
from labctl.history.locks import worker_file
from labctl.hosts.login import Login
from labctl.text import last_lines


def spawn_worker(history_path: Path, id: int, lock: BinaryIO, login: Login) -> None:
    """Start an experiment's worker in a session of its own, so that it outlives this process and its terminal.

    The worker inherits the open `lock`. Passwords reach it on stdin, where other users can't read them.
    """
    log_path = worker_file(history_path, id, "log")
    # -P keeps the working directory off the import path.
    command = [sys.executable, "-P", "-m", "labctl.experiment.worker", str(id), str(lock.fileno())]
    log_path.touch(mode=0o600)  # a traceback may quote a secret
    with log_path.open("ab") as log:
        worker = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            env={**os.environ, "LABCTL_HOME": str(history_path.parent)},
        )
    assert worker.stdin
    try:
        with worker.stdin:
            worker.stdin.write(login.for_worker().encode())
    except BrokenPipeError as error:
        raise LabError(f"the worker did not start; see {log_path}") from error
    # Reap the worker when it exits, so that a long-lived TUI leaves no zombie.
    threading.Thread(target=worker.wait, daemon=True).start()


def last_worker_output(history_path: Path, id: int) -> str | None:
    """Return the last line that an experiment's worker printed, which may say why it died."""
    log_path = worker_file(history_path, id, "log")
    output = log_path.read_text(errors="replace") if log_path.exists() else ""
    return last_lines(output, 1) if output.strip() else None
