"""The kinds of toggle: how each is parsed, planned and verified. `base` has the interface, `registry` the list."""
