"""Names that have moved to `labctl.model.facts`."""

from labctl.model.facts import WORST_FIRST, State, Vulnerability, classify

__all__ = ["WORST_FIRST", "State", "Vulnerability", "classify"]
