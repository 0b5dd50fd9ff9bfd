# shellcheck shell=sh
# Become an awk that answers each line of input at once. $1 is the awk program.
# $2 is the watchdog, which needs bash.
if command -v bash >/dev/null; then
  export WATCHDOG_SCRIPT="$2"
  # shellcheck disable=SC2016,SC2089,SC2090 # awk passes this to a shell
  export WATCHDOG='exec bash --norc -c "$WATCHDOG_SCRIPT"'
else
  unset WATCHDOG
fi
# mawk buffers its input unless it is given `-W interactive`, which other awks refuse.
case $(awk -W version 2>&1 </dev/null) in
  mawk*) exec awk -W interactive "$1" ;;
  *) exec awk "$1" ;;
esac
