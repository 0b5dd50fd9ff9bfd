# shellcheck shell=sh
# List what labctl stores on this host. Prints nothing if labctl's directory does not exist.
#
# Arguments: labctl's directory, and the start of the names of its notes on existing servers (relative to it).
# Each record ends in NUL, because a path can hold any other character:
#   directory       the directory exists
#   KILOBYTES PATH  a data set, a program or a run directory
#   link PATH       a link to a data set on another disk
#   note PATH       a file that names an existing server in which labctl may have databases
directory=$1
notes=$2

print_with_size() {
  printf '%s %s\000' "$(du -skx "$1" | awk '{ print $1; exit }')" "$1"
}

cd "$directory" 2>/dev/null || exit 0
printf 'directory\000'

for link in elsewhere/*; do
  target=$(readlink "$link") || continue
  case ${target##*/} in
    labctl-?*) ;;
    *) continue ;;
  esac
  printf 'link %s\000' "$directory/$link"
  [ -d "$target" ] && [ ! -L "$target" ] && print_with_size "$target"
done

# LABCTL_HOST_DIR may be a disk with a `data` folder of its own, so match only the names that labctl gives.
for path in \
  data/postgresql-[0-9]*-* \
  programs/*-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]* \
  programs/.*.part \
  run/labctl-*; do
  [ -e "$path" ] && print_with_size "$directory/$path"
done

for note in "$notes"*; do
  [ -f "$note" ] && printf 'note %s\000' "$directory/$note"
done
exit 0
