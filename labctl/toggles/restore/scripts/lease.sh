#!/bin/sh
# The lease of labctl: a countdown that undoes the change in /var/lib/labctl-change unless it is renewed.
#
# Each line on its FIFO is the number of seconds to wait for the next line, or `stop`. The time of day plays no part.
# The first wait is LEASE_SECONDS, and the user LOGIN_UID may write to the FIFO. Both are set near the end.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

main() {
  count_down
  echo "labctl: the lease has run out"
  [ -f /var/lib/labctl-change/undo ] && exec sh /var/lib/labctl-change/undo
  # The undo script is missing if this boot could not mount its file system. A reboot still brings the default entry.
  grep -qF labctl.boot= /proc/cmdline && start_reboot reboot.target
}

# Returns when the time has run out. Exits on `stop`.
count_down() {
  rm -f "$LEASE_FIFO"
  mkfifo -m 600 "$LEASE_FIFO" && chown "$LOGIN_UID" "$LEASE_FIFO" && exec 3<>"$LEASE_FIFO"
  seconds=$LEASE_SECONDS
  while :; do
    write_expiry "$seconds" 2>/dev/null
    # shellcheck disable=SC2016 # The inner shell expands it.
    order=$(timeout "$seconds" sh -c 'read -r line || exit 124; echo "$line"' <&3)
    [ $? = 124 ] && break
    case $order in
      stop)
        rm -f "$LEASE_FIFO"
        exit
        ;;
      '' | 0* | *[!0-9]* | ??????????*) seconds=$LEASE_SECONDS ;;
      *) seconds=$order ;;
    esac
  done
  rm -f "$LEASE_FIFO"
}

# write_expiry SECONDS
# Updates "expires" in the record. That is only for people to read, and fails early in a boot.
write_expiry() {
  record=/var/lib/labctl-change/record
  text=$(sed "s/^\"expires\": .*/\"expires\": $(($(date +%s) + $1)),/" "$record") &&
    printf '%s\n' "$text" | dd of="$record.next" conv=fsync &&
    mv "$record.next" "$record"
}
