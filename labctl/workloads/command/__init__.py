"""The `command` workload: any benchmark, run by shell commands and read with regular expressions."""
