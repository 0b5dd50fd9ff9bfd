"""Printing and prompting. Results go to stdout, and everything else to stderr. Without a terminal nothing prompts."""

import getpass
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from labctl.errors import InputError, Stopped
from labctl.hosts.login import Login
from labctl.text import printable

if TYPE_CHECKING:
    from labctl.reports.blocks import Block

_NO_WRAPPING = 10_000


def print_result(text: str) -> None:
    """Print to stdout, with control characters escaped."""
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    """Print a value to stdout as JSON."""
    print(json.dumps(value, indent=2), flush=True)


def print_status(text: str) -> None:
    """Print progress or advice to stderr, with control characters escaped.

    If nothing reads stderr any more, the command goes on without it, since it may be in the middle of a restore.
    """
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except BrokenPipeError:
        discard_output(sys.stderr.fileno())


def discard_output(descriptor: int) -> None:
    """Send all further output on a file descriptor, and what is left in its buffer, to /dev/null."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def print_warnings(warnings: Iterable[str]) -> None:
    """Print each warning to stderr."""
    for warning in warnings:
        print_status(f"warning: {warning}")


def print_error(message: str) -> None:
    """Print an error to stderr, with `labctl:` before each line."""
    for line in message.splitlines():
        print_status(f"labctl: {line}")


def print_blocks(blocks: "Sequence[Block]", stream: TextIO) -> None:
    """Print blocks as plain text."""
    from labctl.reports.render.text import as_text

    if blocks:
        print(as_text(blocks, text_width(stream)), file=stream, flush=True)


def text_width(stream: TextIO | None) -> int:
    """Return the width to wrap text to. It is wrapped only on a terminal, so that `grep` sees whole lines."""
    columns = os.get_terminal_size(stream.fileno()).columns if stream and stream.isatty() else 0
    return columns or _NO_WRAPPING


def host_names(arguments: Sequence[str] | None, known: Sequence[str] | None = None) -> list[str]:
    """Return the hosts that a command's arguments name, as `expand_hosts` does.

    After `@-`, answers and keys are read from the terminal if there is one, and never from the pipe.
    """
    if not arguments:
        return []
    from labctl.hosts.names import FROM_STDIN, expand_hosts

    names = expand_hosts(arguments, known)
    if FROM_STDIN in arguments and sys.stderr.isatty():
        os.dup2(sys.stderr.fileno(), sys.stdin.fileno())
    return names


def is_interactive() -> bool:
    """Return whether there is a terminal to ask questions on."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def login() -> Login:
    """Return a login that asks about host keys and passwords on the terminal, if there is one."""
    return Login(_Prompter() if is_interactive() else None)


def go_ahead(yes: bool, risk: str = "this changes a host") -> bool:
    """Return whether the user agrees, by `--yes` or by answering. Raise InputError if there is no way to ask."""
    if yes:
        return True
    if not is_interactive():
        raise InputError(f"{risk}, and there is no terminal to ask on; add --yes")
    return _ask_yes_or_no("Go ahead?")


def _ask_yes_or_no(question: str) -> bool:
    def ask() -> str:
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()

    return (_read_answer(ask) or "").strip().lower() in ("y", "yes")


def _read_answer(ask: Callable[[], str]) -> str | None:
    """Return the user's answer, or None at the end of input. Raise Stopped on Ctrl-C."""
    # asyncio's handler for Ctrl-C would take effect only after the user had pressed Enter.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return ask()
    except EOFError:
        return None
    except KeyboardInterrupt:
        raise Stopped("cancelled") from None
    finally:
        signal.signal(signal.SIGINT, previous_handler)


class _Prompter:
    """Asks login questions. It blocks the event loop meanwhile, so that several hosts ask one at a time."""

    async def confirm(self, question: str) -> bool:
        return _ask_yes_or_no(question)

    async def secret(self, question: str) -> str | None:
        return _read_answer(lambda: getpass.getpass(f"{printable(question)}: ", sys.stderr))
