"""The `pgbench` workload: short transactions on PostgreSQL, sent from the host or from a load host."""
