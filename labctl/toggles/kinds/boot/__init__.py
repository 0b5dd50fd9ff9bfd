"""Boot toggles, which are applied by booting the host once with another kernel or command line."""
