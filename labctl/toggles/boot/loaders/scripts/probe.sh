# shellcheck shell=sh
# Prints how this host boots, as NAME:LINE. NAME is the path of a file, or starts with @. Changes nothing.
#   CHECK_ATTACK_VECTORS  `yes` to search the kernel's symbols too, which is slow

[ -d /run/systemd/system ] && echo @systemd:yes
command -v dracut >/dev/null && echo @dracut:yes
[ "$CHECK_ATTACK_VECTORS" = yes ] && echo "@vectors:$(grep -cs attack_vector /proc/kallsyms)"

# kexec, and each installed kernel with its initrd.
command -v kexec >/dev/null && echo @kexec:yes
grep -s '' /dev/null /proc/sys/kernel/kexec_load_disabled /sys/kernel/kexec_loaded /sys/kernel/security/lockdown
for kernel in /boot/vmlinuz-* /boot/vmlinux-*; do
  version=${kernel#*/vmlinu?-}
  if [ -f "$kernel" ] && [ -d "/lib/modules/$version" ]; then
    echo "@kernel $version:$kernel"
    for initrd in "/boot/initrd.img-$version" "/boot/initramfs-$version.img" "/boot/initrd-$version"; do
      [ -f "$initrd" ] && echo "@kernel $version:$initrd" && break
    done
  fi
done

# systemd-boot. An EFI variable is four bytes of attributes, then UTF-16.
vendor=4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
for name in LoaderInfo LoaderEntryOneShot LoaderEntryDefault; do
  file=/sys/firmware/efi/efivars/$name-$vendor
  # shellcheck disable=SC2002 # tail would seek in the file, which efivarfs does not allow.
  [ -e "$file" ] && echo "@$name:$(cat "$file" | tail -c +5 | tr -d '\000')"
done
if [ -e "/sys/firmware/efi/efivars/LoaderInfo-$vendor" ] && boot=$(bootctl --print-boot-path 2>/dev/null); then
  echo "@boot_path:$boot"
  grep -s '' /dev/null "$boot"/loader/entries/*.conf
  grep -hs '^default' "$(bootctl --print-esp-path)/loader/loader.conf" | sed 's/^/@default_line:/'
  bootctl list --no-pager 2>/dev/null | sed -n '/(default)/,/^$/s/^ *source: */@default_entry:/p'
fi

# GRUB 2: the first configuration that supports next_entry.
efi_configs=
[ -d /sys/firmware/efi ] && efi_configs='/boot/efi/EFI/*/grub.cfg'
for config in $efi_configs /boot/grub2/grub.cfg /boot/grub/grub.cfg; do
  grep -qs next_entry "$config" || continue
  tools=grub
  command -v grub2-editenv >/dev/null && tools=grub2
  grubenv=${config%/*}/grubenv
  echo "@grub_config:$config"
  echo "@grub_tools:$tools"
  grep -s '' /dev/null "$config" /boot/loader/entries/*.conf
  "$tools-editenv" "$grubenv" list 2>/dev/null | sed 's/^/@grub_env:/'
  [ -s "$grubenv" ] && echo "@grub_fs:$("$tools-probe" --target=fs "$grubenv" 2>/dev/null)"
  echo "@grub_layers:$("$tools-probe" --target=abstraction "$grubenv" 2>/dev/null | tr '\n' ' ')"
  break
done
exit 0
