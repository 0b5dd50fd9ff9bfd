"""The disk of a guest that is laid out as RHEL is: GRUB under UEFI, a /boot of its own, dracut, and its root on LVM."""

from tests.support.guest_image import (
    END_FIRST_BOOT,
    KERNEL_PARAMETERS,
    LOGINS,
    NETWORK_SERVICE,
    QEMU,
    bootstrap,
    cached_image,
    first_boot,
    partition,
    write_file_system,
)

_PACKAGES = (
    "dracut,linux-image-cloud-amd64,lvm2,udev,systemd-sysv,dbus,grub-efi-amd64-bin,grub2-common,dosfstools,"
    "openssh-server,sudo,kexec-tools,iproute2,zstd"
)
_PARTITIONS = """label: gpt
start=1MiB, size=63MiB, type=uefi
start=64MiB, size=256MiB, type=linux
start=320MiB, size=2048MiB, type=lvm
"""
_EXCLUDED_PATHS = ("/usr/share/doc/*", "/usr/share/locale/*")
_BEFORE_PACKAGES = """
mkdir -p "$1/etc/dracut.conf.d"
cat >"$1/etc/dracut.conf.d/guest.conf" <<END
hostonly=no
compress="zstd -1"
dracutmodules="bash systemd systemd-initrd dracut-systemd kernel-modules dm lvm rootfs-block udev-rules base"
drivers="virtio_pci virtio_blk dm_mod"
filesystems=ext4
force_drivers+=" virtio_net virtio_rng "
END
"""
_AFTER_PACKAGES = f"""
set -e
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
cat >/etc/fstab <<END
/dev/mapper/guest-root / ext4 defaults 0 0
/dev/vda2 /boot ext4 defaults 0 0
/dev/vda1 /boot/efi vfat umask=077 0 0
END
{NETWORK_SERVICE}
cat >/etc/default/grub <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX="rd.lvm.lv=guest/root net.ifnames=0 {KERNEL_PARAMETERS}"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
END
{LOGINS}
rm -f /etc/update-motd.d/*
systemctl enable network.service
systemctl mask e2scrub_reap.service timers.target getty.target systemd-logind.service systemd-pstore.service \\
  systemd-binfmt.service systemd-journal-flush.service systemd-sysusers.service lvm2-monitor.service \\
  modprobe@.service dev-mqueue.mount dev-hugepages.mount sys-kernel-tracing.mount sys-kernel-config.mount \\
  sys-fs-fuse-connections.mount
install -m 755 /guest/first-boot /first-boot
rm -r /guest
"""
# LVM needs a block device, so this runs from a copy of the root on a second disk. The real root is already in place,
# 1 MiB into its partition, which is where the first logical volume starts.
_FIRST_BOOT = f"""#!/bin/sh
export PATH=/usr/sbin:/usr/bin DM_DISABLE_UDEV=1
(
  set -e
  pvcreate --dataalignment 1m /dev/vda3
  vgcreate guest /dev/vda3
  lvcreate --zero n --wipesignatures n --extents 100%FREE --name root guest
  mkfs.vfat /dev/vda1
  mount /dev/mapper/guest-root /mnt
  for folder in dev proc sys; do mount --bind /$folder /mnt/$folder; done
  mount /dev/vda2 /mnt/boot
  mkdir /mnt/boot/efi
  mount /dev/vda1 /mnt/boot/efi
  chroot /mnt systemd-machine-id-setup
  chroot /mnt grub-install --target=x86_64-efi --removable --no-nvram
  chroot /mnt update-grub
  rm /mnt/first-boot
  umount /mnt/boot/efi
  echo the-disk-is-ready
)
{END_FIRST_BOOT}"""


def dracut_image():
    """Return the folder with `disk.raw` and the SSH keys, building it if need be."""
    inputs = (_PACKAGES, _PARTITIONS, _EXCLUDED_PATHS, _BEFORE_PACKAGES)
    return cached_image(_build, inputs, set_up=_AFTER_PACKAGES, init=_FIRST_BOOT)


def _build(disk, work):
    partition(disk, _PARTITIONS)
    root = bootstrap(work, _PACKAGES, _EXCLUDED_PATHS, _BEFORE_PACKAGES)
    write_file_system(root / "boot", disk, start_mib=64, size_mib=256)
    write_file_system(root, disk, start_mib=321, size_mib=2000)
    second_disk = work / "root.raw"
    second_disk.touch()
    write_file_system(root, second_disk, start_mib=0, size_mib=2000)
    drives = [f"file={file},if=virtio,format=raw,cache=unsafe" for file in (disk, second_disk)]
    first_boot(QEMU, root, "root=/dev/vdb", "-drive", drives[0], "-drive", drives[1])
