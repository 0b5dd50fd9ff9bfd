# For each line of input, print the per-CPU and context-switch lines of /proc/stat, then an empty line.
# It starts no process, so that sampling does not disturb the measurement.
BEGIN { file = "/proc/stat" }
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
