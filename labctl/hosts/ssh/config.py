"""Finding the user's SSH config and the aliases in it, without the cost of importing asyncssh."""

import glob
import re
from pathlib import Path

from labctl.errors import InputError
from labctl.paths import expanded


def config_files(chosen: str | None) -> list[Path]:
    """The chosen file, else the user's own if there is one."""
    if chosen:
        path = expanded(chosen)
        if not path.exists():
            raise InputError(f"the SSH config {path} doesn't exist; check -F or LABCTL_SSH_CONFIG")
        return [path]
    own = expanded("~/.ssh/config")
    return [own] if own.exists() else []


def aliases(chosen: str | None) -> list[str]:
    """The names on `Host` lines that are not patterns, through any `Include`."""
    names: list[str] = []
    pending, seen = config_files(chosen), set()
    while pending:
        path = pending.pop(0)
        if path in seen or not path.is_file():
            continue
        seen.add(path)
        for keyword, rest in re.findall(r"(?im)^\s*(host|include)[ \t=]+([^#\n]*)", path.read_text(errors="replace")):
            words = [word.strip('"') for word in rest.split()]
            if keyword.lower() == "host":
                names += [word for word in words if not set(word) & set("*?!")]
            else:
                patterns = (expanded("~/.ssh") / expanded(word) for word in words)
                pending += [Path(found) for pattern in patterns for found in sorted(glob.glob(str(pattern)))]
    return list(dict.fromkeys(names))
