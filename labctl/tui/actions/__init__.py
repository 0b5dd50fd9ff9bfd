"""The actions behind the TUI's keys. Each asks its questions in dialogs, calls an operation, and reports the outcome.

They run in the app's workers, by `RunTask`. A LabError ends one with a dialog, and `Stopped` ends it silently.
"""
