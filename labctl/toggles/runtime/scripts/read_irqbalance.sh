# shellcheck shell=sh
if systemctl --quiet is-active irqbalance.service 2>/dev/null || grep -qsx irqbalance /proc/[0-9]*/comm; then
  echo running
else
  echo stopped
fi
