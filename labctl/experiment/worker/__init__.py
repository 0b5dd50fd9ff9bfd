"""The process that runs an experiment."""
