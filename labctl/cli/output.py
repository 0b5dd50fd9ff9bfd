"""Where a result goes: stdout, or a file that is replaced only by a whole one."""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from labctl import paths
from labctl.errors import InputError, LabError

PLAIN_WIDTH = 80


def is_stdout(path: Path | None) -> bool:
    return path is None or str(path) in ("-", "/dev/stdout")


def on_terminal(path: Path | None = None) -> bool:
    return is_stdout(path) and sys.stdout.isatty()


def width(path: Path | None = None) -> int:
    return shutil.get_terminal_size().columns if on_terminal(path) else PLAIN_WIDTH


@contextlib.contextmanager
def opened(path: Path | None, *, for_terminal: bool = False) -> Iterator[TextIO]:
    """In UTF-8, unless it is text `for_terminal` and goes to stdout."""
    if path is None or is_stdout(path):
        if isinstance(sys.stdout, io.TextIOWrapper) and not for_terminal:
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        yield sys.stdout
        sys.stdout.flush()
        return
    target = _target(path)
    # A pipe or a device can't be replaced.
    draft = target if target.exists() and not target.is_file() else target.with_name(f".labctl-{os.getpid()}.part")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
        if draft != target:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise LabError(f"{path} can't be written: {error.strerror}") from error
    finally:
        if draft != target:
            draft.unlink(missing_ok=True)


def _target(path: Path) -> Path:
    target = path if path.exists() and not path.is_file() else path.resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder; give -o a file's name")
    if not target.parent.is_dir():
        raise InputError(f"{path} can't be written: there is no folder {path.parent}")
    if str(target).removesuffix("-wal").removesuffix("-shm") == str(paths.history_file().resolve()):
        raise InputError(f"{path} is the history itself; give -o another name")
    return target
