"""Searching a line for the user's patterns within a limit of CPU time. A pattern can take hours on the wrong line."""

import re
import signal
from collections.abc import Sequence

_LIMIT_S = 0.1
_LIMIT_S_PER_CHARACTER = 0.5e-6
_LONGEST_S = 1
_LONGEST_SEARCHED_AT_ONCE = 1000


class SearchTooSlow(Exception):
    """The patterns used up their time on one line."""


class LineSearcher:
    """Searches lines for several patterns. It uses a signal, so it works only on the main thread."""

    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        self._patterns = patterns
        self._s_per_character = len(patterns) * _LIMIT_S_PER_CHARACTER
        signal.signal(signal.SIGVTALRM, _raise_too_slow)

    def matches(self, line: str) -> list[tuple[int, re.Match[str]]]:
        """Return each match with the index of its pattern, or raise SearchTooSlow. A carriage return ends a line."""
        if not self._patterns:
            return []
        signal.setitimer(signal.ITIMER_VIRTUAL, min(_LONGEST_S, _LIMIT_S + len(line) * self._s_per_character))
        try:
            return [
                (index, match)
                for part in line.split("\r")
                for index, pattern in enumerate(self._patterns)
                if (match := _search(pattern, part))
            ]
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _search(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the result of `pattern.search`, in a way that a signal can interrupt.

    `search` seldom checks for signals, so a long text is tried one start at a time.
    """
    if len(text) <= _LONGEST_SEARCHED_AT_ONCE:
        return pattern.search(text)
    for start in range(len(text) + 1):
        if match := pattern.match(text, start):
            return match
    return None


def _raise_too_slow(*_: object) -> None:
    raise SearchTooSlow
