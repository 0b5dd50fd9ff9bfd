# shellcheck shell=sh
# Adds the entry ENTRY_ID, and makes systemd-boot start it at the next boot only. Needs entry_file.sh.
default_entry() {
  bootctl list --no-pager | sed -n '/(default)/,/^$/s/^ *id: *//p'
}
add_entry_file default_entry
bootctl set-oneshot "$ENTRY_ID.conf"
