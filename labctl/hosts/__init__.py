"""Connecting to Linux machines, running commands on them and reading their state."""

import warnings

# Importing asyncssh prints five warnings, because it names ciphers that cryptography has deprecated.
warnings.filterwarnings("ignore", module=r"asyncssh\.crypto\..*")
