"""Running labctl as its user does, and waiting for what other processes do."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

LABCTL = [sys.executable, "-m", "labctl"]


def labctl(*args, status=0, **options):
    """Run a command without a terminal. It must end with `status` (None for any), and show no traceback."""
    done = subprocess.run([*LABCTL, *map(str, args)], input="", capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert status in (None, done.returncode), f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def wait_until(condition, seconds=90):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def processes_with(*texts):
    """The ids of live processes whose command line and environment hold all of the texts."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes()
            if all(text.encode() in words for text in texts):
                found.append(int(folder.name))
    return found
