# shellcheck shell=sh
# Prints the files of the boot loaders that have the kernel parameters of a one-shot boot, which an update of the kernel
# may copy from /proc/cmdline. Call it once the entry for that boot is gone.
marked_boot_files() {
  for partition in /boot /boot/efi /efi; do
    grep -lsF labctl.boot= "$partition"/loader/entries/*.conf "$partition"/EFI/Linux/*.efi \
      "$partition"/grub*/grub.cfg "$partition"/grub*/grubenv "$partition"/EFI/*/grub.cfg
  done
  grep -lsF labctl.boot= /etc/kernel/cmdline /etc/default/grub
  return 0
}
