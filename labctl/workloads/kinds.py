"""Finding the class that implements a kind of workload."""

import importlib
from typing import Any

from labctl.model.workload_kinds import WORKLOAD_KINDS
from labctl.workloads.base import Workload

KINDS = tuple(WORKLOAD_KINDS)


def workload_class(kind: str) -> type[Workload[Any]]:
    """Return the class that implements a kind, importing only that kind."""
    workload: type[Workload[Any]] = importlib.import_module(f"labctl.workloads.{kind}.workload").WORKLOAD
    return workload
