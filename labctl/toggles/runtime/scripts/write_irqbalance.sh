# shellcheck shell=sh
action=stop
[ "$LABCTL_VALUE" = running ] && action=start
if [ -d /run/systemd/system ]; then
  systemctl "$action" irqbalance.service
else
  service irqbalance "$action"
fi
