# shellcheck shell=sh
# Make a private folder for the data of a server, unless it exists. On failure, say why on stderr.
base=$1     # the folder that holds all of labctl's data folders
path=$2     # the folder to make, inside $base
data_dir=$3 # server.data_dir from the recipe, which holds $base; may be empty
link=$4     # with $data_dir: a link to $base, by which `labctl clean` finds it
give=$5     # shell code that gives the folder to the servers' user; empty to leave it with the login
shift 5     # the rest is the command prefix that runs a program as that user

fail() {
  printf '%s\n' "$1" >&2
  exit 1
}

set -e
umask 022
cd /
if [ -n "$data_dir" ]; then
  [ -d "$data_dir" ] || fail "$data_dir is not a folder; make it, or change server.data_dir"
  mkdir -p "${link%/*}" "$base"
  # shellcheck disable=SC3067 # dash, bash and busybox all have -O
  if [ -L "$base" ] || [ ! -O "$base" ]; then
    fail "$base belongs to someone else"
  fi
  ln -sfn "$base" "$link"
else
  mkdir -p "$base"
fi
[ -d "$path" ] || mkdir -m 700 "$path"
if [ -n "$give" ]; then
  eval "$give"
  "$@" test -w "$path" ||
    fail "the servers' user can't enter $base; open the folders above it with chmod o+x, or set server.data_dir"
fi
