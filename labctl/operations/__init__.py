"""One function for each user action. The CLI and the TUI both call these.

An operation never prints. It asks and reports through the callbacks in `callbacks`, and returns a record.
"""
