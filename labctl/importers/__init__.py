"""Importing results from other programs, and labctl's own exports, into the history.

A file that is silently misread gives a wrong verdict, so anything ambiguous is an error or a warning.
"""
