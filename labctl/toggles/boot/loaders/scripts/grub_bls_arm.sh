# shellcheck shell=sh
# Adds the one-shot boot entry for a GRUB that reads entry files. Needs entry_file.sh.
default_entry() {
  grubby --default-title 2>/dev/null || :
}
add_entry_file default_entry
