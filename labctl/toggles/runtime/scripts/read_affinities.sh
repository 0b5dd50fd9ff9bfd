# shellcheck shell=sh
# Prints INTERFACE.POSITION=CPUS for each network interrupt, on one line, or `none`. Needs network_interrupts.sh.
network_interrupts | awk '
  { file = "/proc/irq/" $2 "/smp_affinity_list" }
  (getline cpus <file) > 0 { line = line " " $1 "=" cpus; close(file) }
  END { print line ? substr(line, 2) : "none" }'
