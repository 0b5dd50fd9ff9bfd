"""Toggles that take effect without a reboot."""
