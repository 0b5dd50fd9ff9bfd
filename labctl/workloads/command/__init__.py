"""Any benchmark that the user has, driven by shell commands and read with patterns."""

from labctl.workloads.command.workload import CommandWorkload

WORKLOAD = CommandWorkload
