"""The `slob` workload: block reads in a loop inside PostgreSQL, which almost never enter the kernel."""
