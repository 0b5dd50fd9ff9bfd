"""Measure what CPU-vulnerability mitigations cost a workload on a server."""
