"""Switching a host's mitigations and settings, verifying that they took effect, and restoring the host."""
