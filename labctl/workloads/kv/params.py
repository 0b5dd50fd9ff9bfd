"""The keys of a `kv` workload."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from labctl.servers.spec import CpuList
from labctl.units import parse_size
from labctl.workloads.base import Duration, Keyword, Params

RATE_PER_PROCESS = 15_000
"""At which a process is busy for about half its time, so that few answers wait to be read."""
CLIENTS_PER_PROCESS = 500
"""`select`, the one wait with a microsecond timer in every Python, takes no descriptor above 1,023."""
_PEAK_PROCESSES = 4
_HIGHEST_RATE = 100_000_000


def _rate(value: object) -> int | str:
    text = str(value).strip().lower()
    if text == "max":
        return text
    if match := re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?([%k]?)", text):
        number = float(match[1]) * (1000 if match[2] == "k" else 1)
        if match[2] == "%" and 0 < number <= 100:
            return f"{number:f}".rstrip("0").rstrip(".") + "%"
        if match[2] != "%" and 1 <= number <= _HIGHEST_RATE:
            return round(number)
    raise ValueError(f'{value!r} is not a rate; give requests a second (5000), a share of the peak ("50%") or "max"')


class KvParams(Params):
    rate: Annotated[int | str, BeforeValidator(_rate)] = "50%"
    arrivals: Annotated[Literal["even", "poisson"], Keyword] = "even"
    read_percent: int = Field(80, ge=0, le=100)
    keys: int = Field(100_000, ge=1, le=10**10)
    value_size: Annotated[int, BeforeValidator(parse_size)] = Field(1024, ge=1, le=1024**2)
    clients: int = Field(50, ge=1, le=9000)
    processes: int | None = Field(None, ge=1, le=256)
    transport: Annotated[Literal["socket", "tcp"], Keyword] | None = None
    generator_cpus: CpuList | None = None
    python: str | None = Field(None, pattern=r"^/[^\x00-\x1f]+$")
    timeout: Duration = Field(10, ge=1)

    @property
    def share(self) -> float | None:
        """Of the peak, where the rate is given so."""
        return float(self.rate[:-1]) / 100 if isinstance(self.rate, str) and self.rate != "max" else None

    def processes_for(self, rate: int | None, cpus: int) -> int:
        """How many generate `rate` (None for the peak), given the CPUs that they may use."""
        wanted = math.ceil(rate / RATE_PER_PROCESS) if rate else _PEAK_PROCESSES
        return self.processes or max(min(wanted, cpus, self.clients), math.ceil(self.clients / CLIENTS_PER_PROCESS))

    @model_validator(mode="after")
    def _clients_fit_processes(self) -> Self:
        if self.processes and not self.processes <= self.clients <= self.processes * CLIENTS_PER_PROCESS:
            raise ValueError(
                f"each process needs between 1 and {CLIENTS_PER_PROCESS} of the {self.clients} clients; "
                "change `clients` or `processes`"
            )
        return self
