"""What to do about each mitigation, from an experiment and the threats that a host must resist. It does no I/O."""
