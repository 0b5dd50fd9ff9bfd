# shellcheck shell=sh
# Deselects the one-shot boot entry and removes its file, ENTRY_FILE.
disarm() {
  deselect_grub_entry || return
  rm -f "$ENTRY_FILE"
}
