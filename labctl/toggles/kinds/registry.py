"""The list of all toggles."""

from labctl.toggles.catalogue import lookup

TOGGLES = lookup.TOGGLES
