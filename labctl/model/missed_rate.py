"""The warning of a run that missed its fixed rate. Stored and exported runs have no other record of that."""

from collections.abc import Iterable

_START = "missed rate: "
_STORED_STARTS = (_START, "missed its rate: ")
"""The first release's `kv` wrote the second."""


def missed_rate_warning(details: str) -> str:
    """Return the warning that `warns_of_missed_rate` recognises. `details` gives the figures and the remedy."""
    return _START + details


def warns_of_missed_rate(warnings: Iterable[str]) -> bool:
    """Return True if a run's warnings say that it did not keep up with its fixed rate."""
    return any(warning.startswith(_STORED_STARTS) for warning in warnings)
