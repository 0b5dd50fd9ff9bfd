# shellcheck shell=sh
# Print the folder in which labctl keeps programs and data for this login.
if [ -n "$LABCTL_HOST_DIR" ]; then
  echo "$LABCTL_HOST_DIR"
elif [ "$(id -u)" = 0 ]; then
  # Not under /root: servers run as another user, who can't enter it.
  echo /var/lib/labctl
else
  # The machine's name keeps apart hosts that share a home directory.
  echo "$HOME/.labctl-$(uname -n)"
fi
