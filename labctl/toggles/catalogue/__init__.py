"""The mitigations that a kernel's command line can switch, as one table for each architecture.

To add a mitigation, add a `KernelParameter` row to `x86` or `other_arches`; `parameters` explains its columns, and
`rules` its couplings. Then run `python -m tests.toggles.manual` to update the tables in the manual.
"""
