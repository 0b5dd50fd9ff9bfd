"""Writing a file so that an existing one is replaced only once the new one is complete."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from labctl.errors import InputError, LabError


def check_output_path(path: Path, history_path: Path) -> None:
    """Raise InputError if `path` is a folder, is in a missing folder, or is one of the history's own files."""
    target = _resolve(path)
    if os.path.isdir(target):
        raise InputError(f"{path} is a folder; give a file's name")
    if not os.path.isdir(target.parent):
        raise InputError(f"{path} can't be written: there is no folder {path.parent}")
    if str(target).removesuffix("-wal").removesuffix("-shm") == str(history_path.resolve()):
        raise InputError(f"{path} is the history itself; choose another name")


@contextlib.contextmanager
def open_output(path: Path, history_path: Path) -> Iterator[TextIO]:
    """Open a file for writing in UTF-8. If the block fails, an existing file is left as it was."""
    check_output_path(path, history_path)
    try:
        with (
            _replacing(_resolve(path)) as temporary,
            temporary.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LabError(f"{path} can't be written: {error.strerror}") from error


@contextlib.contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `target` at the end. A pipe or a device is written to directly."""
    if _is_special(target):
        yield target
        return
    temporary = target.with_name(f".labctl-{os.urandom(4).hex()}.part")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _resolve(path: Path) -> Path:
    """Follow symbolic links, so that the file is replaced and not the link. A link to a pipe has no real path."""
    return path if _is_special(path) else Path(os.path.realpath(path))


def _is_special(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)
