"""Present experiments, plans and hosts, to people and to other programs.

`report` puts a report together from `sections`, which return the `blocks` that `render` draws as text, Markdown or
HTML. `json_format` and `export` write the same results for programs.
"""
