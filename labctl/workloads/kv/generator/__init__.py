"""The load generator, which is uploaded to a host and runs on that host's Python.

It may use only the standard library of Python 3.6, and only relative imports. Annotations that 3.6 can't evaluate
are quoted.
"""
