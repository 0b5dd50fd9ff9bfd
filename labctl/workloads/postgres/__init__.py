"""What the PostgreSQL workloads share: parameters, data sets, and the steps around each run."""
