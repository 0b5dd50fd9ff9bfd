# shellcheck shell=sh
# Puts next_entry in GRUBENV back as it was found: empty if HAD_NEXT_ENTRY is `yes`, else absent.
# GRUB empties it when it starts the entry. A selection of any entry but ENTRY_ID belongs to someone else, and stays.
deselect_grub_entry() {
  "$GRUB_EDITENV" "$GRUBENV" list | grep -Eqx "next_entry=($ENTRY_ID)?" || return 0
  if [ "$HAD_NEXT_ENTRY" = yes ]; then
    "$GRUB_EDITENV" "$GRUBENV" set next_entry=
  else
    "$GRUB_EDITENV" "$GRUBENV" unset next_entry
  fi
}
