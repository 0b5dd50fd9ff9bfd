"""SLOB's method on PostgreSQL: block visits in a loop inside the server, with almost no entries to the kernel."""

from labctl.workloads.slob.workload import Slob

WORKLOAD = Slob
