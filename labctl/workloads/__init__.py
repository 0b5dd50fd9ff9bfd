"""The kinds of workload that labctl runs. Each is a package, whose module `workload` has its class as `WORKLOAD`."""
