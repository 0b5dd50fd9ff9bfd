"""The parts of a report. Each function takes a summary and returns blocks, or none if it has nothing to show."""
