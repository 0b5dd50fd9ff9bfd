# shellcheck shell=sh
# This change needs no reboot, so there is no boot entry to remove.
disarm() {
  :
}
