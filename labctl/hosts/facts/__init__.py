"""Reading a host's CPU, kernel and vulnerability status."""
