"""Reaching Linux machines, running commands there and reading their state."""

import warnings

# asyncssh names ciphers that cryptography has deprecated, and so warns five times as it is imported.
warnings.filterwarnings("ignore", module=r"asyncssh\.crypto\..*")
