# shellcheck shell=sh
# Waits until a host that has just booted is quiet enough to measure. Fails if it is still busy at the end.

# Wait up to three minutes for systemd to finish its start-up jobs.
tries=0
while [ $((tries += 1)) -le 180 ]; do
  case $(systemctl is-system-running 2>/dev/null) in
    initializing | starting) sleep 1 ;;
    *) break ;;
  esac
done

# Prints how long all CPUs together have not been idle, in hundredths of a second.
busy_ticks() {
  awk '$1 == "cpu" { printf "%.0f", $2 + $3 + $4 + $6 + $7 + $8; exit }' /proc/stat
}

# Wait up to one minute for two seconds in which less than half a CPU is busy.
tries=0
after=$(busy_ticks)
while [ $((tries += 1)) -le 30 ]; do
  before=$after
  sleep 2
  after=$(busy_ticks)
  [ $((after - before)) -lt 100 ] && exit 0
done
exit 1
