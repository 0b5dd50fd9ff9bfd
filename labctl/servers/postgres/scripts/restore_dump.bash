# shellcheck shell=bash
# Restore the dump on stdin, and print the end of any errors. Run it as the owner of the server.
format=$1        # plain, custom, tar, or directory, which arrives as a tar archive
decompressor=$2  # a program, or empty
folder=$3        # an empty folder, for unpacking a directory
filter=$4        # the text of filter_dump.pl
programs=$5      # the folder of psql and pg_restore
to_stdout=$6     # the option that makes this pg_restore print SQL, or empty if it needs none
database=$7
shift 7          # the rest are psql's options for the connection

set -o pipefail

print_dump() {
  if [ "$decompressor" ]; then "$decompressor" -dc; else cat; fi
}

print_sql() {
  # --create makes it print the database's own settings.
  local pg_restore=("$programs/pg_restore" --create ${to_stdout:+"$to_stdout"})
  case $format in
    plain) print_dump ;;
    directory) tar -xf - -C "$folder" && "${pg_restore[@]}" "$folder" ;;
    # pg_restore need not read to the end, and the writer must not fail for that.
    *) print_dump | { "${pg_restore[@]}" && cat >/dev/null; } ;;
  esac
}

if [ "$decompressor" ] && ! command -v "$decompressor" >/dev/null; then
  echo "ERROR:  the host has no $decompressor; install it there, or decompress the dump"
  exit 1
fi
{
  print_sql | perl -e "$filter" -- "$database" | "$programs/psql" -X -q -v ON_ERROR_STOP=1 "$@" "$database" >/dev/null
} 2>&1 | tail -n 40 | cut -c 1-400
