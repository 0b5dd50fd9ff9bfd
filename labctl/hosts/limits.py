"""Keeping connections to many hosts within the controller's limit on open files."""

import asyncio
import resource
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

Result = TypeVar("Result")

_WANTED_FILES = 10_240  # the most that every version of macOS allows
_FILES_PER_HOST = 4
_MOST_AT_ONCE = 256
"""With more logins than this sharing the CPU, a healthy host could miss its timeout."""


def raise_file_limit() -> None:
    """Raise this process's limit on open files as far as a fleet needs and the system allows. macOS starts at 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < _allowed_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (_allowed_files(), hard))


def _allowed_files() -> int:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    return _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)


async def visit_hosts(names: Sequence[str], visit: Callable[[str], Awaitable[Result]]) -> list[Result]:
    """Return the result of `visit` for each host, in order. It runs for as many at once as the limits allow."""
    slots = asyncio.Semaphore(min(_MOST_AT_ONCE, _allowed_files() // _FILES_PER_HOST))

    async def visit_in_turn(name: str) -> Result:
        async with slots:
            return await visit(name)

    return await asyncio.gather(*map(visit_in_turn, names))
