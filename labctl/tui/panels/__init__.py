"""The panels that a layout can name. Each is a pure function from a scene to lines of text."""
