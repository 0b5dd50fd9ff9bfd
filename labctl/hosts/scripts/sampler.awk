# For each empty line of input, print the per-CPU and context-switch lines of /proc/stat, then an empty line.
# A reading starts no process, so that sampling does not disturb the measurement.
# Any other line is a heartbeat, for sampler_watchdog.bash.
BEGIN { file = "/proc/stat"; watchdog = ENVIRON["WATCHDOG"] }
NF {
  if (watchdog != "") {
    print | watchdog
    fflush(watchdog)
  }
  next
}
{
  reading = ""
  while ((getline line < file) > 0) {
    if (line ~ /^c(pu[0-9]|txt)/) reading = reading line "\n"
    if (line ~ /^ctxt/) break
  }
  close(file)
  print reading
  fflush()
}
