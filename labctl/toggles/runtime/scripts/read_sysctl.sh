# shellcheck shell=sh
# Prints the permissions of a sysctl's file as @mode:-rw-r--r--, then it and related files as PATH:LINE. Changes nothing.
#   SYSCTL_FILE       the file
#   RELATED_PATTERNS  the other files, as patterns separated by spaces
stat -c @mode:%A "$SYSCTL_FILE" 2>/dev/null
# shellcheck disable=SC2086 # The patterns must be split and expanded.
grep -s '' /dev/null "$SYSCTL_FILE" $RELATED_PATTERNS
exit 0
