# shellcheck shell=sh
# start_reboot reboot.target|kexec.target
# Starts the systemd target itself, because some systems turn `reboot` into a kexec or a restart of user space alone.
start_reboot() {
  # On Debian, kexec-tools turns even reboot.target into a kexec with the same parameters, unless it finds this file.
  if [ "$1" = reboot.target ] && grep -qs '^LOAD_KEXEC=.*true' /etc/default/kexec /etc/default/kexec.d/*; then
    echo labctl >/no-kexec-reboot
  fi
  systemctl --no-block --job-mode=replace-irreversibly start "$1"
}
