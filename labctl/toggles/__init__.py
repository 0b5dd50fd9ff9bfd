"""Switching a host's mitigations and settings, proving that it took effect, and putting the host back."""
