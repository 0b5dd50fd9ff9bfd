# shellcheck shell=sh
# The lease takes its orders from a FIFO. Systems older than systemd have no /run.
LEASE_FIFO=/run/labctl-lease
[ -d /run ] || LEASE_FIFO=/var/run/labctl-lease

# tell_lease SECONDS|stop
# Restarts the countdown, or stops it. Fails if no lease is running.
tell_lease() {
  # Writing blocks for ever if the lease has died and left its FIFO.
  # shellcheck disable=SC2016 # The inner shell expands these.
  [ -p "$LEASE_FIFO" ] && timeout 20 sh -c 'echo "$1" >"$0"' "$LEASE_FIFO" "$1"
}
