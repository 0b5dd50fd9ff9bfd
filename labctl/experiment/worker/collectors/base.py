"""The interface of a collector."""

from collections.abc import Mapping
from typing import Any, Protocol

from labctl.model.results import Metric


class Collector(Protocol):
    """Measures something on a machine during one run, and adds metrics and warnings to that run."""

    async def begin_measurement(self, server_pid: int | None) -> None:
        """Start measuring. The server is this process and its descendants."""

    async def end_measurement(self) -> None:
        """Stop measuring. A workload may call this without `begin`, and nothing is measured then."""

    def metrics(self, operations_per_s: float | None) -> dict[str, Metric]:
        """Return the metrics to add to the run. Those for each operation need the run's throughput."""

    def warnings(self, params: Mapping[str, Any]) -> list[str]:
        """Return the signs that a run with these parameters measured something other than its profile."""
