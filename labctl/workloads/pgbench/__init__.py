"""Real pgbench, on the host or on a load host."""

from labctl.workloads.pgbench.workload import Pgbench

WORKLOAD = Pgbench
