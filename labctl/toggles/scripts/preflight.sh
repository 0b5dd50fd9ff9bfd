# shellcheck shell=sh
# Prints who and what a change would disturb, and the runtime settings, as NAME:LINE. Changes nothing.
# Needs package_manager.sh, and:
#   DATABASE_NAMES    a regular expression for the start of a database's process name
#   SETTING_PATTERNS  the files of the runtime settings, as patterns separated by spaces
echo "@busy:$(running_package_manager)"
who 2>/dev/null | sed 's/^/@who:/'
loginctl list-users --no-legend 2>/dev/null | sed 's/^/@logind:/'
cat /proc/[0-9]*/comm 2>/dev/null | grep -E "^($DATABASE_NAMES)" | sort -u | sed 's/^/@running:/'
# shellcheck disable=SC2086 # The patterns must be split and expanded.
grep -s '' /dev/null $SETTING_PATTERNS
exit 0
