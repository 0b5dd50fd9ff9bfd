"""Booting a host once with other kernel parameters."""
