"""What recipes, reports and screens know about each kind of workload.

The workloads themselves take long to import, so these facts are kept apart from them.
"""

import re
from dataclasses import dataclass
from typing import Literal

from labctl.model.results import Run

ServerKind = Literal["postgresql", "valkey"]


@dataclass(frozen=True)
class WorkloadKind:
    """A description of one kind of workload."""

    unit: str
    """What `Sample.rate` counts, as screens show it."""
    server: ServerKind | None = None
    """The server that labctl starts, or connects to, for it."""
    has_generator: bool = False
    """Whether labctl runs a load generator for it, as a program apart from the server."""
    times_queries: bool = False
    """Whether every metric in seconds, other than the headline, is the time of one query."""
    engine: str | None = None
    """Shown after the case's name, where the results could be taken for another product's."""


# Each name is a value of `kind` in recipes and in the history, and a package in `labctl.workloads`.
WORKLOAD_KINDS = {
    "pgbench": WorkloadKind("tps", "postgresql", has_generator=True),
    "slob": WorkloadKind("reads/s", "postgresql"),
    "kv": WorkloadKind("ops/s", "valkey", has_generator=True, engine="Valkey"),
    "tpch": WorkloadKind("queries/s", "postgresql", times_queries=True, engine="derived from TPC-H"),
    "command": WorkloadKind("ops/s"),
}
SERVER_KINDS = tuple(dict.fromkeys(kind.server for kind in WORKLOAD_KINDS.values() if kind.server))

_UNKNOWN_KIND = WorkloadKind("a second")


def workload_kind(name: str) -> WorkloadKind:
    """Return the description of a kind. An imported run can have any kind, or none, and gets a neutral one."""
    return WORKLOAD_KINDS.get(name, _UNKNOWN_KIND)


def engine_name(run: Run) -> str | None:
    """Return the engine to show after a run's case, or None if its kind shows none.

    Redis and others also speak Valkey's protocol, so the product that the run recorded is preferred.
    """
    kind = workload_kind(run.kind)
    if kind.server == "valkey" and (product := re.match(r"[A-Za-z]+", str(run.params.get("server", "")))):
        return product[0].capitalize()
    return kind.engine
