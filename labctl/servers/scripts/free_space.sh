# shellcheck shell=sh
# Run df on the path $1, or on its nearest parent that exists.
path=$1
until [ -e "$path" ]; do path=$(dirname "$path"); done
df -Pk "$path"
