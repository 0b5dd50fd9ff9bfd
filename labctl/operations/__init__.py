"""One function for each user action. The CLI and the TUI both call these."""
