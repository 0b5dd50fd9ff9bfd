"""One module for each group of commands. They only parse arguments, call an operation and print.

A command's docstring is its `--help` text. Every option spells out its flag, so Python names can change freely.
"""
