"""What an experiment recorded about which machine one of its hosts was."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Visit:
    """One host of one experiment. An imported one has only a name."""

    experiment: int
    started: float
    host: str
    machine_id: str | None = None
    hostname: str | None = None
    boot_id: str | None = None
