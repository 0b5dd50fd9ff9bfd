# shellcheck shell=sh
# Prints the uptime, the header of /proc/interrupts, and its row for each network interrupt. Changes nothing.
# Needs network_interrupts.sh.
numbers=$(network_interrupts | awk '{ printf " %s:", $2 }')
cut -d ' ' -f 1 /proc/uptime
awk -v numbers="$numbers " 'NR == 1 || index(numbers, " " $1 " ")' /proc/interrupts
