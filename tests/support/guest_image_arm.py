"""The disk of an arm64 guest: Debian 12 with Linux 6.12, started by GRUB under UEFI. Only root can log in.

This machine can't run the packages' own scripts, so they are only unpacked, and the first boot does what is needed.
The kernel has NVMe and ext4 built in, and needs no initramfs.
"""

from tests.support.guest_image import (
    END_FIRST_BOOT,
    FEW_SERVICES,
    NETWORK_SERVICE,
    cached_image,
    first_boot,
    partition,
    run_as_root,
    write_file_system,
)

QEMU_ARM = [
    "qemu-system-aarch64", "-accel", "tcg", "-machine", "virt", "-cpu", "neoverse-n1", "-m", "1024", "-display", "none",
    "-nodefaults", "-no-reboot",
]  # fmt: skip

_PACKAGES = (
    "base-files,base-passwd,bash,coreutils,dash,debianutils,diffutils,findutils,grep,gzip,hostname,libc-bin,mawk,mount,"
    "perl-base,procps,sed,tar,util-linux,iproute2,kmod,systemd-sysv,openssh-server,dosfstools,grub-efi-arm64-bin,"
    "grub2-common,linux-image-6.12-cloud-arm64"
)
_PARTITIONS = """label: gpt
start=1MiB, size=63MiB, type=uefi
start=64MiB, size=2048MiB, type=linux
"""
_ROOT = "root=/dev/nvme0n1p2 rootwait console=ttyAMA0"
# This runs on the machine that builds the disk, with the tree as $1.
_AFTER_UNPACKING = """
set -e
cd "$1"
cp usr/share/base-passwd/passwd.master etc/passwd
cp usr/share/base-passwd/group.master etc/group
echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >>etc/passwd
ln -s mawk usr/bin/awk
cp -r "$2" guest
install -m 755 guest/first-boot first-boot
"""
# KASLR stays on, since it decides whether this CPU gets KPTI.
_FIRST_BOOT = f"""#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
(
set -e
depmod
systemd-machine-id-setup
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
echo '/dev/nvme0n1p2 / ext4 defaults 0 0' >/etc/fstab
{NETWORK_SERVICE}
sed -i '/^Type=/a ExecStart=modprobe virtio_net' /etc/systemd/system/network.service
install -D -m 644 /guest/user_key.pub /root/.ssh/authorized_keys
install -m 600 /guest/host_key /etc/ssh/ssh_host_ed25519_key
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >/etc/ssh/sshd_config
systemctl enable network.service ssh.service
{FEW_SERVICES}
cat >/etc/default/grub <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_DISABLE_LINUX_UUID=true
GRUB_CMDLINE_LINUX="rootwait console=ttyAMA0 cryptomgr.notests"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
END
mkfs.vfat /dev/nvme0n1p1
mkdir -p /boot/efi
mount /dev/nvme0n1p1 /boot/efi
grub-install --target=arm64-efi --removable --no-nvram
grub-mkconfig -o /boot/grub/grub.cfg
umount /boot/efi
rm -r /first-boot /guest
echo the-disk-is-ready
)
{END_FIRST_BOOT}"""


def arm_image():
    """Return the folder with `disk.raw` and the SSH keys, building it if need be."""
    return cached_image(_build, (_PACKAGES, _PARTITIONS), set_up=_AFTER_UNPACKING, init=_FIRST_BOOT)


def nvme_disk(drive):
    """Return QEMU's options that attach a drive as the guest's disk."""
    return ["-drive", f"{drive},if=none,id=disk", "-device", "nvme,drive=disk,serial=guest"]


def _build(disk, work):
    root = work / "root"
    partition(disk, _PARTITIONS)
    unpack_only = ["--variant=extract", "--architectures=arm64", "--skip=check/qemu"]
    run_as_root("mmdebstrap", *unpack_only, f"--include={_PACKAGES}", "bookworm", root)
    run_as_root("sh", work / "guest" / "set-up", root, work / "guest")
    write_file_system(root, disk, start_mib=64, size_mib=2048)
    first_boot(QEMU_ARM, root, _ROOT, *nvme_disk(f"file={disk},format=raw,cache=unsafe"))
