# shellcheck shell=sh
# Prints the CPUs of each cpuset of cgroup v1 as @cpuset:PATH:CPUS, except for the top one, which follows the kernel.
# On a host that has such cpusets, it also prints each CPU's sibling threads as @cpuset:PATH:CPUS. Changes nothing.
hierarchy=$(awk '$3 ~ /^(cgroup|cpuset)$/ && $4 ~ /(^|,)cpuset(,|$)/ { print $2; exit }' /proc/mounts 2>/dev/null)
if [ -n "$hierarchy" ]; then
  {
    # Under the mount option noprefix, the file is called `cpus`.
    find "$hierarchy" -mindepth 2 -type f \( -name cpuset.cpus -o -name cpus \) -exec grep -s '' /dev/null {} +
    grep -s '' /dev/null /sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list
  } 2>/dev/null | sed 's/^/@cpuset:/'
fi
