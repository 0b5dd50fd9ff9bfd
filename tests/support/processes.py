"""Running labctl as its user does, and waiting for what other processes do."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

LABCTL = [sys.executable, "-m", "labctl"]


def labctl(*args, status=0, **options):
    """Run labctl without a terminal. Assert that it exits with `status` (None for any) and shows no traceback."""
    result = subprocess.run([*LABCTL, *map(str, args)], input="", capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert status in (None, result.returncode), f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def wait_until(condition, seconds=90):
    """Call `condition` until it returns a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def processes_with(*texts):
    """Return the ids of live processes whose command line and environment hold all of the texts."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            contents = (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes()
            if all(text.encode() in contents for text in texts):
                found.append(int(folder.name))
    return found
