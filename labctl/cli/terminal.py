"""Talking to whoever runs a command. Without a terminal nothing prompts."""

import getpass
import signal
import sys
from collections.abc import Callable

from labctl.errors import InputError, Stopped
from labctl.hosts.login import Login
from labctl.text import printable


def interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def say(text: str) -> None:
    """Progress and warnings go to stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Results go to stdout."""
    print(printable(text), flush=True)


def show_json(value: object) -> None:
    import json

    print(json.dumps(value, indent=2), flush=True)


def login() -> Login:
    return Login(_Prompter() if interactive() else None)


def consent(text: str, yes: bool) -> None:
    """Show what is about to be done, and go on only with the user's leave."""
    say(text)
    if yes:
        return
    if not interactive():
        raise InputError("this changes a host, and there is no terminal to ask on; add --yes")
    if not _agrees("Go ahead?"):
        raise Stopped("nothing was changed")


def _agrees(question: str) -> bool:
    def ask() -> str:
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()

    return (_answer(ask) or "").strip().lower() in ("y", "yes")


def _answer(ask: Callable[[], str]) -> str | None:
    """asyncio's own handler for Ctrl-C would wait until the line is ended."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return ask()
    except EOFError:
        return None
    except KeyboardInterrupt:
        raise Stopped("cancelled") from None
    finally:
        signal.signal(signal.SIGINT, before)


class _Prompter:
    """Blocks the event loop while it asks, so that the questions of several hosts come one at a time."""

    async def confirm(self, question: str) -> bool:
        return _agrees(question)

    async def secret(self, question: str) -> str | None:
        return _answer(lambda: getpass.getpass(f"{printable(question)}: ", sys.stderr))
