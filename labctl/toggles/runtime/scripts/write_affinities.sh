# shellcheck shell=sh
# Moves the network interrupts. Needs network_interrupts.sh. The kernel refuses to move some, which reading back shows.
#   LABCTL_VALUE  what read_affinities.sh printed, or CPU numbers: those that are online then get an interrupt in turn
offline=$(grep -lsx 0 /sys/devices/system/cpu/cpu[0-9]*/online | tr '\n' ' ')
network_interrupts | awk -v offline="$offline" '
  BEGIN {
    words = split(ENVIRON["LABCTL_VALUE"], word, " ")
    for (i = 1; i <= words; i++) {
      if (split(word[i], pair, "=") == 2) saved[pair[1]] = pair[2]
      else if (word[i] ~ /^[0-9]+$/ && !index(offline, "/cpu" word[i] "/")) cpu[cpus++] = word[i]
    }
  }
  cpus { print $2, cpu[(NR - 1) % cpus] }
  $1 in saved { print $2, saved[$1] }' |
  while read -r number cpus; do
    echo "$cpus" | tee "/proc/irq/$number/smp_affinity_list" >/dev/null 2>&1
  done
