# shellcheck shell=sh
# Run the user's restart command, print the end of its output, and exit with its status.
command=$1
timeout_s=$2

# The command may leave a server in the background, which would hold a pipe open for ever.
# So its output goes to a deleted file, written through descriptor 4 and read through 5.
log=$(mktemp) || exit
# shellcheck disable=SC2094 # the file is read only after the command has ended
exec 4>>"$log" 5<"$log"
rm "$log" || exit

timeout --foreground "$timeout_s" sh -c "$command" </dev/null >&4 2>&4 4>&- 5<&-
status=$?
tail -n 5 <&5
exit "$status"
