# shellcheck shell=sh
# Deselects the one-shot boot entry and removes it from CUSTOM_CFG.
# The entry came with its own first newline, so what remains is the original file, byte for byte.
disarm() {
  deselect_grub_entry || return
  grep -qsx '# labctl begins' "$CUSTOM_CFG" || return 0
  # shellcheck disable=SC2016 # This is Perl.
  remove_entry='$_ = do { local $/; <STDIN> }; s/\n# labctl begins\n.*?(# labctl ends\n|\z)//sg; print'
  # The dot keeps the shell from dropping newlines at the end.
  rest=$(perl -e "$remove_entry" <"$CUSTOM_CFG" && echo .) || return
  if [ "$rest" = . ]; then
    rm "$CUSTOM_CFG"
  else
    printf %s "${rest%.}" >"$CUSTOM_CFG"
  fi
}
