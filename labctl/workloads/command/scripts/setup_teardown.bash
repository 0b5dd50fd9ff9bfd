#!/bin/bash
# Run the `setup` script of a recipe, wait for SIGNAL, and then run its `teardown` script.
#
# Arguments: MARKER SIGNAL SETUP TEARDOWN
# Prints a line with MARKER and the exit status of SETUP.
#
# The job's watchdog sends SIGNAL to all of its processes when the run is over, or when labctl has died. Whatever SETUP
# left in the background ignores that signal, so TEARDOWN finds it still running.
marker=$1
signal=$2
setup=$3
teardown=$4

trap 'kill "$child" 2>/dev/null; bash -e -o pipefail -c "$teardown" teardown; exit $?' "$signal"

# Both children run in the background, because bash delays a trap until a foreground command has ended.
(
    trap '' "$signal"
    exec bash -e -o pipefail -c "$setup" setup
) &
child=$!
wait "$child"
printf '\n%s\n' "$marker $?"

sleep 99999999 >/dev/null 2>&1 &
child=$!
wait "$child"
