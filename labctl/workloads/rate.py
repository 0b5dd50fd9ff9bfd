"""The `rate` parameter: operations a second, or a share of the peak that is measured under the baseline."""

import re
from decimal import Decimal

from labctl.errors import RunFailed

Rate = int | float | str
"""A number of operations a second, or a share of the peak such as `"50%"`."""

_HIGHEST_RATE = 100_000_000
_RATE = re.compile(r"(\d{1,12}(?:\.\d{1,20})?) ?([%k]?)", re.ASCII)


def parse_rate(value: object, advice: str) -> Rate:
    """Return a rate from `5000`, `"5k"` or `"50%"`. Raise ValueError, with `advice`, for anything else.

    A share keeps the digits that the user wrote, because they are part of a swept case's name.
    """
    if isinstance(value, str) and (match := _RATE.fullmatch(value.strip().lower())):
        digits, suffix = match.groups()
        number = Decimal(digits)
        if suffix == "k":
            number *= 1000
        if suffix == "%" and 0 < number <= 100:
            return f"{digits}%"
        if suffix != "%" and 1 <= number <= _HIGHEST_RATE:
            return int(number) if number == int(number) else float(number)
    elif isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value <= _HIGHEST_RATE:
        return value
    raise ValueError(f"{value!r} is not a rate; {advice}")


def peak_share(rate: Rate | None) -> float | None:
    """Return 0.5 for `"50%"`, and None for a rate that is not a share of the peak."""
    if isinstance(rate, str) and rate.endswith("%"):
        return float(rate.removesuffix("%")) / 100
    return None


def rate_at_share(peak_per_s: float, share: float) -> int:
    """Return the operations a second for a share of the peak. It is at least 1."""
    return max(1, round(peak_per_s * share))


def not_calibrated(rate: Rate | None) -> RunFailed:
    """Return the error for a run at a share of a peak that has not been measured."""
    return RunFailed(f"the rate of {rate} has not been calibrated under the baseline")
