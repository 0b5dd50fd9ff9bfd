"""Booting a host once with other kernel parameters, while its default boot entry stays as it is."""
