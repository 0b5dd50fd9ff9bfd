# shellcheck shell=sh
# Loads KERNEL_IMAGE with KERNEL_PARAMETERS for kexec, and checks that it is loaded.
# INITRD and KEXEC_OPTION may be empty.
kexec -l "$KERNEL_IMAGE" ${KEXEC_OPTION:+"$KEXEC_OPTION"} ${INITRD:+"--initrd=$INITRD"} "--append=$KERNEL_PARAMETERS"
grep -qx 1 /sys/kernel/kexec_loaded
