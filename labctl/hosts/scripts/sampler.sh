# shellcheck shell=sh
# Become an awk that answers each line of input at once. $1 is the awk program.
# mawk buffers its input unless it is given `-W interactive`, which other awks refuse.
case $(awk -W version 2>&1 </dev/null) in
  mawk*) exec awk -W interactive "$1" ;;
  *) exec awk "$1" ;;
esac
