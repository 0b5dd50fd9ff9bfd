"""The parts of a report, each built as a list of blocks."""
