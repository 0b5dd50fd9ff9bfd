#!/bin/bash
# Run and time the `run` script of a recipe, once labctl sends SIGUSR1.
#
# Arguments: MARKER SCRIPT BUFFER_PROGRAM BUFFER_BYTES
# Prints three lines that start with MARKER: one when it is ready, one with the seconds that SCRIPT took, and one with
# its exit status and, if its output filled the buffer so that it had to wait, the word "waited".
#
# This shell waits before SCRIPT and stays after it. So even the shortest SCRIPT has its process toggles verified
# beforehand, and its CPU time read afterwards.
marker=$1
script=$2
buffer_program=$3
buffer_bytes=$4

waited=
trap 'waited=waited' USR2
exec > >(LC_ALL=C exec perl -e "$buffer_program" "$buffer_bytes" $$) 2>&1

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
echo "$marker $? $waited"
exec sleep 99999999
