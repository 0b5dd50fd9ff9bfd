# shellcheck shell=sh
# Appends the menu entry ENTRY_TEXT to CUSTOM_CFG, between two comments by which grub_menu_disarm.sh finds it.
printf '\n# labctl begins\n%s\n# labctl ends\n' "$ENTRY_TEXT" >>"$CUSTOM_CFG"
