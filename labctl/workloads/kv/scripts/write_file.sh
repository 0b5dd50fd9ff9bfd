#!/bin/sh
# Write standard input to the file $1, which all users can then read.
# The data goes to a temporary name first, so that a crash or a full disk never leaves part of it under the real name.
file=$1
temporary=$file.$$

umask 022
trap 'rm -f "$temporary"; exit 1' HUP PIPE TERM
if mkdir -p "${file%/*}" && cat >"$temporary"; then
    sync "$temporary" 2>/dev/null
    mv "$temporary" "$file" && exit 0
fi
rm -f "$temporary"
exit 1
