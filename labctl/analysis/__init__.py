"""Pure functions from an experiment's runs to its comparisons, costs, warnings and status."""
