# shellcheck shell=sh
# Makes GRUB start the entry ENTRY_ID at the next boot only, and checks that it will. Needs GRUB_EDITENV and GRUBENV.
"$GRUB_EDITENV" "$GRUBENV" set "next_entry=$ENTRY_ID"
"$GRUB_EDITENV" "$GRUBENV" list | grep -qx "next_entry=$ENTRY_ID"
