"""One module for each format that `labctl import` reads."""
