# shellcheck shell=sh
# add_entry_file COMMAND
# Writes ENTRY_TEXT to ENTRY_FILE. Exits if that changes the default entry, whose name COMMAND prints.
add_entry_file() {
  default_before=$("$1")
  printf %s "$ENTRY_TEXT" >"$ENTRY_FILE"
  if [ "$("$1")" != "$default_before" ]; then
    echo "a new boot entry would become the default; set LABCTL_BOOT=kexec" >&2
    exit 1
  fi
}
