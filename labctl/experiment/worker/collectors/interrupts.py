"""The collector that shows which CPUs took the network's interrupts, as evidence for the `irq` toggle."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text
from labctl.model.results import Metric
from labctl.toggles.runtime.interrupts import list_interrupts_functions

_COUNTER_RANGE = 1 << 32
_FEWEST_PER_S = 100
_LEAST_PERCENT_ON_ONE = 90


@dataclass(frozen=True)
class _Snapshot:
    uptime_s: float
    counts: Mapping[tuple[str, str], int]
    """By interrupt and CPU."""


class InterruptCollector:
    """A `Collector` of the network interrupts for each CPU. `irq` is the profile's value of that toggle, if any."""

    def __init__(self, host: Host, irq: str | None) -> None:
        self._host = host
        self._irq = irq
        self._before: _Snapshot | None = None
        self._rates: dict[str, float] = {}
        """Interrupts a second, by the CPU's heading in lower case."""

    async def begin_measurement(self, server_pid: int | None) -> None:
        self._before = await self._snapshot()

    async def end_measurement(self) -> None:
        if not self._before:
            return
        after = await self._snapshot()
        totals: Counter[str] = Counter()
        for (interrupt, cpu), count in after.counts.items():
            totals[cpu] += (count - self._before.counts.get((interrupt, cpu), count)) % _COUNTER_RANGE
        if (seconds := after.uptime_s - self._before.uptime_s) > 0:
            self._rates = {cpu: total / seconds for cpu, total in totals.items()}

    def metrics(self, operations_per_s: float | None) -> dict[str, Metric]:
        values = {f"network_interrupts_{cpu}_per_s": rate for cpu, rate in self._rates.items()}
        if any(self._rates.values()):
            values["network_interrupts_busiest_cpu_percent"] = self._busiest_percent()
        return {name: Metric(round(value, 3), "lower") for name, value in values.items()}

    def warnings(self, params: Mapping[str, Any]) -> list[str]:
        if not self._irq or not self._rates:
            return []
        if (total := sum(self._rates.values())) < _FEWEST_PER_S:
            return [
                f"little network traffic: with {total:.0f} network interrupts a second, irq={self._irq} can change "
                "next to nothing; send the load from a load_host"
            ]
        if self._irq == "one" and (percent := self._busiest_percent()) < _LEAST_PERCENT_ON_ONE:
            return [f"interrupts not moved: in spite of irq=one, no CPU took more than {percent:.0f}% of them"]
        return []

    def _busiest_percent(self) -> float:
        return 100 * max(self._rates.values()) / sum(self._rates.values())

    async def _snapshot(self) -> _Snapshot:
        script = list_interrupts_functions() + script_text(__package__, "interrupt_counts.sh")
        uptime, header, *rows = (await self._host.output(script, label="read /proc/interrupts")).splitlines()
        counts = {
            (interrupt, cpu): int(count)
            for interrupt, *columns in map(str.split, rows)
            for cpu, count in zip(header.lower().split(), columns, strict=False)
        }
        return _Snapshot(float(uptime), counts)
