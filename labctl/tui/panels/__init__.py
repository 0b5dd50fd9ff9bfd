"""The panels that a layout can name. Each is a pure function from a snapshot to lines of text."""
