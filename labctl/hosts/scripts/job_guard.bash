# shellcheck shell=bash
# Run a job, and end it when labctl goes away.
#
# Closing an SSH channel ends no process, and a stalled link does not even close the channel. So labctl sends
# heartbeat lines to this script's input, and the job is signalled when that input ends or stays silent.
# The first line of output is the job's process id. The exit status is the job's.
script=$1     # the job, as bash code
silence_s=$2  # how long to wait for a heartbeat
signal=$3     # the signal that asks the job to end
grace_s=$4    # how long it has until SIGKILL
cleanup=$5    # bash code to run once the job is gone

trap : HUP PIPE
exec 3<&0
set -m # gives the job a process group of its own
bash -c "echo \$\$; $script" </dev/null 3<&- 2>&1 &
job=$!
set +m
exec >/dev/null 2>&1

{
  while read -r -t "$silence_s" _; do :; done
  kill -"$signal" -- -$job
  kill -CONT -- -$job
  for ((tick = 0; tick < grace_s * 5; tick++)); do sleep 0.2; done
  # Children may have left the process group, as PostgreSQL's backends do.
  # shellcheck disable=SC2013 # these paths hold no spaces
  for status_file in $(grep -ls "^PPid:.$job\$" /proc/[0-9]*/status); do
    child=${status_file%/*}
    kill -KILL "${child##*/}"
  done
  kill -KILL -- -$job
} <&3 &
watchdog=$!

# A trapped signal interrupts `wait`, so wait again while the job is alive.
while wait $job; status=$?; kill -0 $job; do :; done
kill -KILL $watchdog
kill -KILL -- -$job
eval "$cleanup"
exit "$status"
