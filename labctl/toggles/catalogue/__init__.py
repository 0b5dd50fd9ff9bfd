"""The known mitigations and their kernel parameters, as data."""
