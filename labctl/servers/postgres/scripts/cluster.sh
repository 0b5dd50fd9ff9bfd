# shellcheck shell=sh
# Look after a PostgreSQL cluster that labctl manages. Run it as the owner of the cluster.
#
#   CLUSTER create INITDB USER METHOD     Make the cluster. METHOD is for logins over TCP.
#   CLUSTER is-loaded                     Succeed if it holds a complete data set.
#   CLUSTER mark-loaded                   Record that it holds a complete data set.
#   CLUSTER remove-unless-loaded          Delete it, unless it is loaded.
#   CLUSTER kill-leftovers                Kill what is left of a server that did not shut down.
#   CLUSTER clean-up SOCKETS COMMAND...   If the server with that socket folder did not shut down, kill what is left
#                                         of it and run COMMAND.
cluster=$1
action=$2
shift 2

# Making a half-loaded cluster anew is quicker than recovering it.
loaded_marker=$cluster/labctl-used

# Backends leave the process group, and can outlive their postmaster. postmaster.pid is removed too: after a reboot
# its number may belong to another process, and PostgreSQL would then refuse to start.
kill_leftovers() {
  while :; do
    found=
    for process in /proc/[0-9]*; do
      # shellcheck disable=SC3013 # dash, bash and busybox all have -ef
      if [ "$process/cwd" -ef "$cluster" ] && grep -qs '^postgres$' "$process/comm"; then
        found=1
        kill -KILL "${process#/proc/}"
      fi
    done 2>/dev/null
    [ "$found" ] || break
    sleep 0.1
  done
  rm -f "$cluster/postmaster.pid"
}

case $action in
  create)
    initdb=$1 user=$2 method=$3
    "$initdb" -D "$cluster" -U "$user" -A trust -E UTF8 --locale=C >/dev/null || exit
    printf '%s\n' 'local all all trust' "host all $user all $method" >"$cluster/pg_hba.conf"
    ;;
  is-loaded)
    [ -e "$loaded_marker" ]
    ;;
  mark-loaded)
    : >"$loaded_marker"
    ;;
  remove-unless-loaded)
    [ -e "$loaded_marker" ] && exit 0
    kill_leftovers
    rm -rf "$cluster"
    ;;
  kill-leftovers)
    kill_leftovers
    ;;
  clean-up)
    # Each start has its own socket folder, so this never kills a server that was started later.
    grep -qsF -e "$1" "$cluster/postmaster.pid" || exit 0
    kill_leftovers
    shift
    "$@"
    ;;
esac
