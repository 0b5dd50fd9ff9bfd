# shellcheck shell=sh
# run_as UID COMMAND [VALUE]
# Runs a setting's command in that user's home, for at most a minute, with the value in LABCTL_VALUE.
# The environment is fixed, so that a command which works for labctl also works for the lease.
run_as() (
  uid=$1
  account=$(getent passwd "$uid")
  user=${account%%:*}
  home=$(printf '%s\n' "$account" | cut -d : -f 6)
  # shellcheck disable=SC2016 # The inner shell expands these.
  set -- env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C HOME="$home" USER="$user" \
    LABCTL_VALUE="${3-}" sh -c 'cd 2>/dev/null || cd /; exec sh -c "$1"' sh "$2"
  if [ "$(id -u)" = 0 ] && [ "$uid" != 0 ]; then
    set -- chroot --userspec="$uid:$(id -g "$user")" --groups="$(id -G "$user" | tr ' ' ,)" / "$@"
  fi
  timeout -k 5 60 "$@" </dev/null
)

# read_by_command UID READ
# Prints a setting's value without the blanks around it.
read_by_command() {
  run_as "$1" "$2" | sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d'
}

# put_by_command VALUE UID READ WRITE
# Writes a setting that does not have the value yet. Sets `failed` if it does not read back as written.
put_by_command() {
  [ "$(read_by_command "$2" "$3")" = "$1" ] && return
  run_as "$2" "$4" "$1" >/dev/null
  # shellcheck disable=SC2034 # The caller reads it.
  [ "$(read_by_command "$2" "$3")" = "$1" ] || failed=yes
}
