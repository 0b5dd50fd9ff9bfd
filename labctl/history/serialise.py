"""Records to columns and back."""

import json
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from labctl.model.results import CORE_SHARES, CoreSample, HostState


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def escape_surrogates(text: str) -> str:
    """Bytes of an argument that were not UTF-8 reach Python as surrogates, which SQLite refuses."""
    return text.encode(errors="backslashreplace").decode()


def state_from_json(data: Mapping[str, Any]) -> HostState:
    known = {key: value for key, value in data.items() if key in HostState.__dataclass_fields__}
    for key in ("exposed", "unverified"):
        known[key] = tuple(known.get(key, ()))
    return HostState(**known)


def pack_cores(sample: CoreSample) -> tuple[str, bytes]:
    """The columns `cpus` and `shares`."""
    return _spans(sample.cpus), zlib.compress(b"".join(getattr(sample, name) for name in CORE_SHARES))


def unpack_cores(time: float, cpus: str, shares: bytes, context_switches_per_s: float) -> CoreSample:
    numbers = _numbers(cpus)
    data, count = zlib.decompress(shares), len(numbers)
    user, system, irq, iowait, steal = (data[start : start + count] for start in range(0, 5 * count, count))
    return CoreSample(time, numbers, user, system, irq, iowait, steal, context_switches_per_s)


@lru_cache(maxsize=64)
def _spans(cpus: tuple[int, ...]) -> str:
    spans: list[list[int]] = []
    for cpu in cpus:
        if spans and spans[-1][1] == cpu - 1:
            spans[-1][1] = cpu
        else:
            spans.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


@lru_cache(maxsize=64)
def _numbers(spans: str) -> tuple[int, ...]:
    ends = [span.split("-") for span in spans.split(",")]
    return tuple(cpu for span in ends for cpu in range(int(span[0]), int(span[-1]) + 1))
