"""Stored experiments, for people and for other programs.

`outline` puts a report together from the blocks of `document`; `text`, `markdown` and `html` each draw those blocks.
"""
