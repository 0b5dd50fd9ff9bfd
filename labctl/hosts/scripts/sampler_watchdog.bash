# shellcheck shell=bash
# End the sampler, which is the parent, when heartbeats stop: a stalled link does not close its input.
# Each line of input gives the seconds to wait for the next.
read -r silence_s || exit
while :; do
  read -r -t "$silence_s" silence_s && continue
  [ $? -gt 128 ] && kill "$PPID"
  exit
done
