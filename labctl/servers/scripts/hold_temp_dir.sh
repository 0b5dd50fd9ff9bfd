# shellcheck shell=sh
# Make a private folder, print "made", and sleep. The job's clean-up removes the folder when the job ends.
path=$1
give=$2 # shell code that gives it to the servers' user; empty to leave it with the login

umask 022
mkdir -p "${path%/*}" || exit
mkdir -m 700 "$path" || exit
eval "$give" || exit
echo made
exec sleep 99999999
