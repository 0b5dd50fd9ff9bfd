"""The kinds of load, and the servers that they need."""
