"""Planning an experiment, and the worker process that runs it."""
