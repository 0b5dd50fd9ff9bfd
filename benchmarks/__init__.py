"""Speed and memory targets. Each module other than `figures` has `measure() -> list[Figure]`."""
