# shellcheck shell=sh
# Renews the lease for LEASE_SECONDS, starting it if need be, and lets the user LOGIN_UID renew it from now on.
# Runs as root. Needs lease_fifo.sh.
if ! tell_lease "$LEASE_SECONDS"; then
  rm -f "$LEASE_FIFO"
  if [ -d /run/systemd/system ]; then
    systemctl restart labctl-lease.service
  else
    setsid sh /etc/labctl-lease.sh </dev/null >/dev/null 2>&1 &
  fi
  tries=0
  until [ -p "$LEASE_FIFO" ] || [ $((tries += 1)) -gt 300 ]; do
    sleep 0.2
  done
  if ! tell_lease "$LEASE_SECONDS"; then
    echo "the lease did not start" >&2
    exit 1
  fi
fi
chown "$LOGIN_UID" "$LEASE_FIFO"
