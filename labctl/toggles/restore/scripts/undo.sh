#!/bin/sh
# Undoes what labctl changed on this host, and reboots it if need be. Run it as root, with no argument.
#
# An argument runs one step alone:
#   disarm  remove the one-shot boot entry
#   knobs   write back the runtime settings
#   busy    print the name of a running package manager, or fail if there is none
#   finish  disarm, write back the settings, and forget the change if the host is then as it was found
#   forget  stop the lease and remove this script and the record, whatever state the host is in
#
# How the host was found is written near the end: FOUND_BOOT_ID, FOUND_VULNERABILITIES and the runtime settings.
export PATH="$PATH:/usr/sbin:/sbin" LC_ALL=C
folder=/var/lib/labctl-change
undo_unit=/etc/systemd/system/labctl-undo.service
undo_unit_link=/etc/systemd/system/multi-user.target.wants/labctl-undo.service

main() {
  case $1 in
    '') undo_everything ;;
    disarm) disarm ;;
    knobs) restore_settings ;;
    busy) running_package_manager ;;
    finish) finish ;;
    forget) forget ;;
    *)
      echo "usage: $0 [disarm | knobs | busy | finish | forget]" >&2
      exit 2
      ;;
  esac
}

undo_everything() {
  # Reboot only once, in case the default entry has taken over the kernel parameters of labctl.
  if booted_by_labctl && [ ! -e "$folder/rebooted" ]; then
    reboot_into_default
  else
    finish
  fi
}

booted_by_labctl() {
  grep -qF labctl.boot= /proc/cmdline
}

# Waits up to 30 minutes for a package manager, then reboots. After the boot, a unit runs the step `finish`.
reboot_into_default() {
  disarm
  waited=0
  while running_package_manager && [ $((waited += 10)) -le 1800 ]; do
    sleep 10
  done
  # Not `:`, whose failed redirection would end the script. The reboot must happen on a read-only disk too.
  true >"$folder/rebooted"
  mkdir -p "${undo_unit_link%/*}"
  ln -sf "$undo_unit" "$undo_unit_link"
  echo "labctl: rebooting into the default entry"
  start_reboot reboot.target
}

in_found_boot() {
  [ "$(cat /proc/sys/kernel/random/boot_id)" = "$FOUND_BOOT_ID" ]
}

# A reboot loses every setting that was made by hand. Without one, settings that labctl did not change are left alone.
restore_settings() {
  failed=
  if in_found_boot; then
    put_changed_settings
  else
    put_all_settings
  fi
  [ -z "$failed" ]
}

vulnerabilities_as_found() {
  [ "$(grep -s '' /dev/null /sys/devices/system/cpu/vulnerabilities/*)" = "$FOUND_VULNERABILITIES" ]
}

boot_files_as_found() {
  in_found_boot || [ -z "$(marked_boot_files)" ]
}

finish() {
  rm -f "$undo_unit_link"
  if disarm && restore_settings && ! booted_by_labctl && vulnerabilities_as_found && boot_files_as_found; then
    forget && echo "labctl: this host is as it was found"
  else
    echo "labctl: undone, but this host is not quite as it was found; check it with labctl restore" >&2
    return 1
  fi
}

forget() {
  tell_lease stop
  if grep -qsx labctl /no-kexec-reboot; then
    rm /no-kexec-reboot
  fi
  # If the file has been edited since labctl supplied it, it belongs to whoever did that.
  if [ -e "$folder/kernel-cmdline" ] && [ "$(cat /etc/kernel/cmdline)" = "$(cat "$folder/kernel-cmdline")" ]; then
    rm /etc/kernel/cmdline || return
  fi
  rm -f "$LEASE_FIFO" /etc/labctl-lease.sh /etc/systemd/system/labctl-lease.service "$undo_unit" "$undo_unit_link" &&
    rm -r "$folder" &&
    sync
}
