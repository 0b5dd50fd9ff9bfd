"""The kinds of workload. Each is the module of its name, whose `WORKLOAD` is its class."""

import importlib
from typing import Any

from labctl.workloads.base import Workload

KINDS = ("pgbench", "slob", "kv", "tpch", "command")


def workload_class(kind: str) -> type[Workload[Any]]:
    found: type[Workload[Any]] = importlib.import_module(f"labctl.workloads.{kind}").WORKLOAD
    return found
