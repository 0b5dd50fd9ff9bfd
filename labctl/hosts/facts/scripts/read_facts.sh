# shellcheck shell=sh
# Print a host's facts as lines of "path:text". A name that starts with @ stands for the output of a command.
record=$1   # the path of the restore record
patterns=$2 # the files to read, as shell patterns separated by spaces

echo "@system:$(uname -sm)"
echo "@uid:$(id -u)"
echo "@virtualisation:$(systemd-detect-virt --vm 2>/dev/null)"
echo "@container:$(systemd-detect-virt --container 2>/dev/null)"
for marker in /.dockerenv /run/.containerenv; do
  [ -e "$marker" ] && echo "@container:container"
done

# grep prints nothing for an empty file, but even an empty record means that the host was changed.
[ -e "$record" ] && echo "$record:"

# grep puts the file's name before each line, and skips files that are missing or unreadable.
# shellcheck disable=SC2086 # the patterns must be expanded
grep -s '' /dev/null $patterns
exit 0
