# shellcheck shell=sh
# Writes the record, the undo script and the lease's files. Runs as root, before anything else on the host is changed.
#   RECORD_TEXT, UNDO_SCRIPT, LEASE_SCRIPT, LEASE_UNIT, UNDO_UNIT  the texts of the files
#   OWNER_LINE    the line of the record that names its owner
#   STATUS_TAKEN  the exit status if the host has a record without that line
#   FOUND_CMDLINE the kernel parameters as found, or nothing if the host will not be rebooted
set -e
umask 022
folder=/var/lib/labctl-change

# write_file PATH TEXT
# Renames the file into place, so that a script which is running keeps its old text.
write_file() {
  printf %s "$2" >"$1.new"
  mv "$1.new" "$1"
}

if [ -e "$folder/record" ] && ! grep -qxF "$OWNER_LINE" "$folder/record"; then
  exit "$STATUS_TAKEN"
fi

# The lease ran out and rebooted the host. Stop its undo script, which would remove the new files.
if [ -e "$folder/rebooted" ]; then
  systemctl stop labctl-undo.service || :
  rm -f "$folder/rebooted" /etc/systemd/system/multi-user.target.wants/labctl-undo.service
fi

# Leave nothing behind if not even the record can be written.
trap '[ -e "$folder/record" ] || rm -rf "$folder"' EXIT
mkdir -p "$folder"
write_file "$folder/undo" "$UNDO_SCRIPT"
write_file "$folder/record" "$RECORD_TEXT"
write_file /etc/labctl-lease.sh "$LEASE_SCRIPT"
if [ -d /run/systemd/system ]; then
  write_file /etc/systemd/system/labctl-lease.service "$LEASE_UNIT"
  write_file /etc/systemd/system/labctl-undo.service "$UNDO_UNIT"
fi

# Without one of these files, kernel-install copies /proc/cmdline into the entry of each kernel that it updates.
# The copy in the folder tells the undo script that the file is not the administrator's.
if [ -n "$FOUND_CMDLINE" ] && [ -d /etc/kernel ] && [ ! -e /etc/kernel/cmdline ] && [ ! -L /etc/kernel/cmdline ] &&
  [ ! -e /usr/lib/kernel/cmdline ]; then
  printf '%s\n' "$FOUND_CMDLINE" >"$folder/kernel-cmdline"
  cp "$folder/kernel-cmdline" /etc/kernel/cmdline.new
  mv /etc/kernel/cmdline.new /etc/kernel/cmdline
  sync /etc/kernel/cmdline /etc/kernel
fi
sync "$folder"/* "$folder" /etc/labctl-lease.sh /etc
