"""Reading and setting what can change without a reboot: files of the running kernel, and prctl."""
