"""The record on a changed host, its undo script and its lease."""
