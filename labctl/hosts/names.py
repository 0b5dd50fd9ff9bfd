"""Turning `@FILE`, `@-` and patterns such as `db*` into the names of hosts."""

import fnmatch
import re
from collections.abc import Sequence

from labctl.errors import InputError
from labctl.files import STDIN, read_stdin, read_text
from labctl.hosts.login import LOCAL, Login, parse_address
from labctl.hosts.ssh.config import aliases
from labctl.paths import expanded

FROM_STDIN = "@-"

_FILE_LIMIT = 1024**2
# What `ansible --list-hosts` and `ansible-playbook --list-hosts` print around the names.
_ANSIBLE_HEADING = re.compile(r"hosts \(\d+\):|playbook: .*|play #\d+ .*|pattern: \[.*")
# A group such as `[web]` must be caught here, since it would pass for an address in brackets.
_INVENTORY_LINE = re.compile(r"\[[^\]:]*(:vars|:children)?\]|\S+\s+\w+=.*|---|\w+:")


def expand_hosts(arguments: Sequence[str], known: Sequence[str] | None = None) -> list[str]:
    """Return the hosts that these arguments name, in order. A file or a pattern adds no host a second time.

    A pattern is matched against the aliases of the SSH config or, if they are given, against the `known` hosts.
    Raise InputError if a file or a pattern gives no host.
    """
    names: list[str] = []
    from_lists: set[str] = set()
    for argument in arguments:
        if argument in (known or ()) or not re.search(r"^@|[*?]", argument):
            if argument not in from_lists:
                names.append(argument)
            continue
        found = _read_list(argument) if argument.startswith("@") else _matches(argument, known)
        earlier = set(names)
        new = [name for name in dict.fromkeys(found) if name not in earlier]
        names += new
        from_lists.update(new)
    return names


def _read_list(argument: str) -> list[str]:
    if argument == "@":
        raise InputError("@ needs a file's name right after it, as in @hosts.txt; @- reads the standard input")
    if argument == FROM_STDIN:
        return _parse_list(read_stdin(_FILE_LIMIT), STDIN)
    path = expanded(argument[1:])
    return _parse_list(read_text(path, _FILE_LIMIT), str(path))


def _parse_list(text: str, source: str) -> list[str]:
    """Return the host on each line, without comments and Ansible's headings."""
    names = []
    # Files that were joined with `cat` have byte-order marks in the middle.
    for number, line in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        name = line.partition("#")[0].strip()
        if name and not _ANSIBLE_HEADING.fullmatch(line.strip()):
            _check_line(name, f"{source}, line {number}")
            names.append(name)
    if not names:
        raise InputError(f"{source} names no host")
    return names


def _check_line(name: str, where: str) -> None:
    if _INVENTORY_LINE.fullmatch(name):
        raise InputError(
            f"{where}: {name!r} looks like part of an Ansible inventory; give what `ansible all --list-hosts` prints"
        )
    if re.search(r"[\s,]", name):
        raise InputError(f"{where}: {name!r} is not one host; put each on a line of its own, with nothing else")
    if name.startswith("@"):
        raise InputError(f"{where}: {name!r} is not a host, and a list can't include another")
    try:
        parse_address(name)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _matches(pattern: str, known: Sequence[str] | None) -> list[str]:
    if known is not None:
        found = [name for name in known if _is_match(name.casefold(), pattern.casefold())]
    else:
        user, at, alias_pattern = pattern.rpartition("@")
        # An alias called `local` would stand for this machine, and not for the one that the config describes.
        candidates = [alias for alias in aliases(Login().ssh_config) if alias != LOCAL]
        found = [user + at + alias for alias in candidates if _is_match(alias, alias_pattern)]
    if not found:
        among = "no alias on a `Host` line of the SSH config" if known is None else "no known host"
        raise InputError(f"the pattern {pattern!r} matches {among}")
    return found


def _is_match(name: str, pattern: str) -> bool:
    """Match as the SSH config does, where only `*` and `?` are special."""
    return fnmatch.fnmatchcase(name, pattern.replace("[", "[[]"))
