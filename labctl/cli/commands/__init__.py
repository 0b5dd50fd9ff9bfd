"""One module for each group of commands. They only parse arguments, call an operation and print."""
