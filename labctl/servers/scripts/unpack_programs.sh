# shellcheck shell=sh
# Unpack the tar archive on stdin. The folder gets its final name only when it is complete and on disk.
staging=$1   # where to unpack
prefix=$2    # the final name
last_file=$3 # the last file in the archive, which shows that the upload was complete
shift 3      # the rest are options for tar

umask 022
trap 'rm -rf "$staging"' EXIT
trap 'exit 1' HUP PIPE TERM
set -e

rm -rf "$staging"
mkdir -p "$staging"
tar "$@" -xof - -C "$staging"
[ -s "$staging/$last_file" ]
sync -f "$staging" 2>/dev/null || sync
rm -rf "$prefix"
mv "$staging" "$prefix"
