"""Measurements of the host that are taken around each run."""
