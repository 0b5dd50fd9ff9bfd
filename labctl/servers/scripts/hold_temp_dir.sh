# shellcheck shell=sh
# Make a private folder, print "made", and sleep. The job's clean-up removes the folder when the job ends.
path=$1
owner=$2 # the user to give it to; empty to leave it with the login

umask 022
mkdir -p "${path%/*}" || exit
mkdir -m 700 "$path" || exit
if [ -n "$owner" ]; then
  chown -h "$owner" "$path" || exit
fi
echo made
exec sleep 99999999
