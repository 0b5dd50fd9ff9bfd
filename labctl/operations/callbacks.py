"""The callbacks through which an operation asks the user and reports its progress."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from labctl.errors import Stopped

Proposal = TypeVar("Proposal")

Confirm = Callable[[Proposal], Awaitable[bool]]
"""Shows the user what is about to happen, and returns whether to go ahead."""

ReportProgress = Callable[[str], None]
"""Receives each step as it begins, such as "rebooting db1"."""


async def require_confirmation(confirm: Confirm[Proposal], proposal: Proposal) -> None:
    """Ask the user, and raise Stopped if the answer is no."""
    if not await confirm(proposal):
        raise Stopped("nothing was changed")
