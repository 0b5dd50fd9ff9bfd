"""Finding the user's SSH config and the aliases in it. This module avoids asyncssh, which is slow to import."""

import glob
import os
import pwd
import re
from pathlib import Path

from labctl.errors import InputError
from labctl.paths import expanded


def expand_home(path: str) -> str:
    """Expand `~` as `ssh` does: to the account's home folder, whatever HOME says."""
    if path == "~" or path.startswith("~/"):
        return pwd.getpwuid(os.getuid()).pw_dir + path[1:]
    return os.path.expanduser(path)


def config_files(chosen: str | None) -> list[Path]:
    """Return the SSH config files to read: the chosen one, or else `~/.ssh/config` if it exists."""
    if chosen:
        path = expanded(chosen)
        if not path.exists():
            raise InputError(f"the SSH config {path} doesn't exist; check -F or LABCTL_SSH_CONFIG")
        return [path]
    default = Path(expand_home("~/.ssh/config"))
    return [default] if default.exists() else []


def aliases(chosen: str | None) -> list[str]:
    """List the names on the config's `Host` lines, following `Include` and skipping patterns."""
    names: list[str] = []
    pending, seen = config_files(chosen), set()
    while pending:
        path = pending.pop(0)
        if path in seen or not path.is_file():
            continue
        seen.add(path)
        for keyword, rest in re.findall(r"(?im)^\s*(host|include)[ \t=]+([^#\n]*)", path.read_text(errors="replace")):
            values = [value.strip('"') for value in rest.split()]
            if keyword.lower() == "host":
                names += [value for value in values if not re.search(r"[*?!]", value)]
            else:
                for value in values:
                    pattern = Path(expand_home("~/.ssh"), expand_home(value))
                    pending += map(Path, sorted(glob.glob(str(pattern))))
    return list(dict.fromkeys(names))
