# shellcheck shell=sh
# Deselects the one-shot boot entry ENTRY_ID and removes its file, ENTRY_FILE. A selection of another entry stays.
disarm() {
  selection=/sys/firmware/efi/efivars/LoaderEntryOneShot-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
  if [ -e "$selection" ] && tr -d '\000' <"$selection" | grep -q "$ENTRY_ID"; then
    bootctl set-oneshot '' || return
  fi
  rm -f "$ENTRY_FILE"
}
