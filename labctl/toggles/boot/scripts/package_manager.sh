# shellcheck shell=sh
# Prints the name of a package manager that is running. Fails if there is none.
running_package_manager() {
  names='dpkg|apt|apt-get|yum|dnf|dnf5|dnf-automatic|rpm|zypper|pacman'
  cat /proc/[0-9]*/comm 2>/dev/null | grep -Ex -m 1 "$names" && return
  # unattended-upgrades and PackageKit also run while idle, so they count only when they hold the lock of dpkg.
  inode=$(stat -c %i /var/lib/dpkg/lock-frontend 2>/dev/null) || return
  holders=$(awk -v end=":$inode\$" '$6 ~ end { print $5 }' /proc/locks)
  for pid in $holders; do
    # shellcheck disable=SC2010 # This looks for the target of a link, not for a file name.
    ls -l "/proc/$pid/fd" 2>/dev/null | grep -q dpkg/lock-frontend && cat "/proc/$pid/comm" && return
  done
  return 1
}
