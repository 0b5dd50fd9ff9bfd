"""The load generator, which is sent to a host and runs on its Python.

So it uses only the standard library of Python 3.6, and only relative imports. Annotations that 3.6 can't evaluate
are quoted.
"""
