"""The rule for reconnecting to a host: which errors to retry, how long to pause, and when to give up."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from labctl.errors import HostError, Unreachable
from labctl.units import format_duration

T = TypeVar("T")

FIRST_PAUSE_S = 0.5
REFUSAL_PAUSES_S: tuple[float, ...] = (5, 30, 120)
"""The pauses after the first refused logins. The refusal after the last pause is final.

A booting host refuses logins until its start-up is complete, which a network time-out can delay by two minutes.
But fail2ban bans an address at its fifth failure by default, and a ban would also block the restore.
"""


class LoginRefused(Unreachable):
    """The SSH server answered, but accepted no key or password."""


class ReconnectFailed(HostError):
    """`retry` gave up. This is not an `Unreachable`, so no caller starts the tries again."""

    def __init__(self, message: str, last_error: Unreachable) -> None:
        super().__init__(message)
        self.last_error = last_error


class Backoff:
    """The pauses between tries to reach one host. Make a new one after each successful connection."""

    def __init__(
        self, timeout_s: float = math.inf, *, longest_pause_s: float = 15, retry_refusals: bool = True
    ) -> None:
        """Start the clock. Pass `retry_refusals=False` for a login that has never worked."""
        self._deadline = time.monotonic() + timeout_s
        self._longest_pause_s = longest_pause_s
        self._next_pause_s = FIRST_PAUSE_S
        self._refusal_pauses_s = REFUSAL_PAUSES_S if retry_refusals else ()
        self.refusals = 0
        """How many logins have been refused."""

    def pause_after(self, error: Exception) -> float | None:
        """Return the seconds to wait before the next try, or None to give up."""
        if isinstance(error, LoginRefused):
            self.refusals += 1
            if self.refusals > len(self._refusal_pauses_s):
                return None
            pause_s = self._refusal_pauses_s[self.refusals - 1]
        elif isinstance(error, Unreachable | OSError):
            pause_s = self._next_pause_s
            self._next_pause_s = min(pause_s * 2, self._longest_pause_s)
        else:
            return None
        remaining_s = self._deadline - time.monotonic()
        return min(pause_s, remaining_s) if remaining_s > 0 else None


async def retry(attempt: Callable[[], Awaitable[T]], timeout_s: float, *, longest_pause_s: float = 15) -> T:
    """Call `attempt` until it no longer raises `Unreachable`, and return its result.

    Raise `ReconnectFailed` after `timeout_s`, or after a few refused logins. A time-out of 0 allows one try.
    """
    backoff = Backoff(timeout_s, longest_pause_s=longest_pause_s)
    while True:
        try:
            return await attempt()
        except Unreachable as error:
            pause_s = backoff.pause_after(error)
            if pause_s is None:
                message = str(error)
                if isinstance(error, LoginRefused) and backoff.refusals > 1:
                    message += f" (refused {backoff.refusals} times)"
                elif timeout_s:
                    message += f" (tried for {format_duration(timeout_s)})"
                raise ReconnectFailed(message, error) from error
        await asyncio.sleep(pause_s)
