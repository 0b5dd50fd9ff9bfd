# shellcheck shell=sh
# Unloads the kernel that was loaded for kexec. KEXEC_OPTION may be empty.
disarm() {
  if grep -qsx 1 /sys/kernel/kexec_loaded; then
    kexec -u ${KEXEC_OPTION:+"$KEXEC_OPTION"}
  fi
}
