"""Key-value requests to Valkey, at a fixed rate or at the peak."""

from labctl.workloads.kv.workload import KvWorkload

WORKLOAD = KvWorkload
