"""Pure functions from an experiment's runs to its comparisons, costs, warnings and status.

Start at `summary.summarise`. Reports, JSON, the `--max-cost` gate, the history list and the TUI all read its result.
"""
