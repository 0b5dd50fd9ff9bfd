"""Planning an experiment, starting its worker, and what the worker does."""
