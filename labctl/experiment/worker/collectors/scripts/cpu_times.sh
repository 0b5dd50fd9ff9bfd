# shellcheck shell=sh
# Print the CPU time used so far by each CPU and each process.
# The first line is the shell's parent: the worker or its SSH session, from which all of labctl's processes descend.
echo "$PPID"
cat /proc/uptime
grep '^c' /proc/stat
# A process may end between the glob and the read.
cat /proc/[0-9]*/stat 2>/dev/null
exit 0
