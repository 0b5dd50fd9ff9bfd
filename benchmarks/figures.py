"""One measured figure, beside its baseline and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    """With its unit: `0.82 times (31.2k/s)`."""
    baseline: str
    """What it is set against, measured in the same run; empty where the target is absolute."""
    target: str
    met: bool | None
    """None where noise hides the answer."""
