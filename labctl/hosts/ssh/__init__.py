"""Connecting to a host over SSH."""
