#!/bin/bash
# Run and time the `run` script of a recipe, once labctl sends SIGUSR1.
#
# Arguments: MARKER SCRIPT
# Prints three lines that start with MARKER: one when it is ready, one with the seconds that SCRIPT took, and one with
# its exit status.
#
# This shell waits before SCRIPT and stays after it. So even the shortest SCRIPT has its process toggles verified
# beforehand, and its CPU time read afterwards.
marker=$1
script=$2

sleep 99999999 &
sleeper=$!
trap 'kill -KILL "$sleeper"' USR1
echo "$marker"
# The signal interrupts the first wait. The second collects the killed process, so that bash does not report it.
{
    wait "$sleeper"
    wait "$sleeper"
} 2>/dev/null

TIMEFORMAT=$'\n'"$marker %3R"
time bash -e -o pipefail -c "$script" run
echo "$marker $?"
exec sleep 99999999
