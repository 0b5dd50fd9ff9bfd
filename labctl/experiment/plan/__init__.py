"""Working out what an experiment would do, and whether it can run."""
