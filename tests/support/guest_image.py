"""Building the disk of a Debian 12 guest, once, in labctl's cache. The guest has PostgreSQL and Perl, but no Python."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from labctl import paths
from tests.support.sshd import make_key

SUDO_PASSWORD = "two words $HOME 'quoted'"
# Under emulation this model has Meltdown and no PCID, whatever the real CPU is, so PTI is on and costs a lot.
# With ERMS the kernel copies and clears memory by an instruction that QEMU emulates a byte at a time.
QEMU = [
    "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Haswell-noTSX,-erms", "-m", "1024", "-display", "none",
    "-nodefaults", "-no-reboot",
]  # fmt: skip

_SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_PACKAGES = "linux-image-cloud-amd64,systemd-sysv,dbus,grub-pc,openssh-server,sudo,kexec-tools,iproute2,postgresql,zstd"
_EXTRA_PACKAGES = "linux-image-6.12-cloud-amd64,systemd-boot,dosfstools"
_PARTITIONS = """label: gpt
start=2048, size=3500MiB, type=linux
size=1MiB, type=21686148-6449-6E6F-744E-656564454649
size=256MiB, type=uefi
"""
# No udev and few services: every system call is slow in this guest, and it boots many times.
_BEFORE_PACKAGES = """
cd "$1"
mkdir -p etc/initramfs-tools/conf.d etc/postgresql-common/createcluster.d
printf 'MODULES=list\\nRESUME=none\\nFSTYPE=none\\n' >etc/initramfs-tools/conf.d/guest
echo 'create_main_cluster = false' >etc/postgresql-common/createcluster.d/guest.conf
printf '%s\\n' virtio_pci virtio_blk virtio_net virtio_rng >etc/initramfs-tools/modules
"""
_EXCLUDED_PATHS = (
    "/usr/share/doc/*",
    "/usr/share/locale/*",
    "/usr/lib/postgresql/*/lib/bitcode/*",
    "/usr/share/initramfs-tools/*/udev",
    "/usr/share/initramfs-tools/*/dmsetup",
    "/usr/share/initramfs-tools/*/resume",
)
# Without nokaslr, a kernel started by kexec keeps data where QEMU has translated code, and crawls for minutes.
# The kernel's checks of its timers fail where QEMU has to wait for a CPU.
KERNEL_PARAMETERS = "rootfstype=ext4 fastboot console=ttyS0 cryptomgr.notests nokaslr no_timer_check tsc=reliable"
NETWORK_SERVICE = """\
cat >/etc/systemd/system/network.service <<END
[Service]
Type=oneshot
ExecStart=ip link set eth0 up
ExecStart=ip address add 10.0.2.15/24 dev eth0
[Install]
WantedBy=multi-user.target
END"""
LOGINS = """\
for user in lab asked tty-only plain; do useradd -m -s /bin/sh -p '*' $user; done
for home in /root /home/*; do
  install -d -m 700 -o "$(stat -c %U "$home")" "$home/.ssh"
  install -m 644 /guest/user_key.pub "$home/.ssh/authorized_keys"
done
chpasswd </guest/password
cat >/etc/sudoers.d/guest <<END
lab ALL=(ALL) NOPASSWD: ALL
asked ALL=(ALL) ALL
tty-only ALL=(ALL) NOPASSWD: ALL
Defaults:tty-only requiretty
END
rm /etc/ssh/ssh_host_*
install -m 600 /guest/host_key /etc/ssh/ssh_host_ed25519_key
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >/etc/ssh/sshd_config.d/guest.conf"""
FEW_SERVICES = """\
systemctl mask e2scrub_reap.service timers.target getty.target systemd-logind.service systemd-pstore.service \\
  systemd-udevd.service systemd-udev-trigger.service systemd-udevd-control.socket systemd-udevd-kernel.socket \\
  systemd-binfmt.service systemd-journal-flush.service systemd-modules-load.service systemd-sysctl.service \\
  systemd-sysusers.service systemd-random-seed.service systemd-tmpfiles-setup-dev.service kmod-static-nodes.service \\
  systemd-update-utmp-runlevel.service systemd-boot-update.service modprobe@.service dev-mqueue.mount \\
  dev-hugepages.mount sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount
mkdir -p /etc/systemd/system-generators
for generator in $(ls /lib/systemd/system-generators | grep -Ev -e '-(debug|sysv)-'); do
  ln -s /dev/null /etc/systemd/system-generators/$generator
done
mkdir -p /etc/systemd/system/sysinit.target.wants
ln -s /lib/systemd/system/systemd-remount-fs.service /etc/systemd/system/sysinit.target.wants/"""
_AFTER_PACKAGES = f"""
set -e
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
echo '/dev/vda1 / ext4 defaults 0 0' >/etc/fstab
{NETWORK_SERVICE}
cat >/etc/default/grub <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=serial
GRUB_DISABLE_LINUX_UUID=true
GRUB_CMDLINE_LINUX="{KERNEL_PARAMETERS}"
GRUB_CMDLINE_LINUX_DEFAULT=quiet
END
mkdir -p /etc/kernel
echo 'root=/dev/vda1 ro {KERNEL_PARAMETERS} quiet' >/etc/kernel/cmdline
{LOGINS}
rm -f /etc/update-motd.d/*
systemctl enable network.service
systemctl disable postgresql
{FEW_SERVICES}
install -m 755 /guest/first-boot /first-boot
rm -r /guest
"""
END_FIRST_BOOT = """\
sync
echo u >/proc/sysrq-trigger
sleep 2
echo b >/proc/sysrq-trigger
"""
# Boot loaders install themselves from inside, since that needs the disk as a block device.
_FIRST_BOOT = f"""#!/bin/sh
export PATH=/usr/sbin:/usr/bin
mount -t devtmpfs none /dev
(
  set -e
  systemd-machine-id-setup
  grub-install /dev/vda
  update-grub
  if command -v bootctl; then
    mkdir -p /efi
    mkfs.vfat /dev/vda3
    echo '/dev/vda3 /efi vfat umask=077 0 0' >>/etc/fstab
    sed -i '/^Type=/a ExecStart=mount /efi\\nExecStart=-mount -t efivarfs none /sys/firmware/efi/efivars' \\
      /etc/systemd/system/network.service
    mount /efi
    SYSTEMD_RELAX_ESP_CHECKS=1 bootctl install --no-variables --esp-path=/efi
    for version in $(ls /lib/modules); do
      kernel-install add $version /boot/vmlinuz-$version /boot/initrd.img-$version
    done
    umount /efi
  fi
  rm /first-boot
  echo the-disk-is-ready
)
{END_FIRST_BOOT}"""


def image(extras=False):
    """Return the folder with `disk.raw` and the SSH keys, building it if need be.

    With `extras`, the disk also boots by UEFI and has a second kernel.
    """
    packages = f"{_PACKAGES},{_EXTRA_PACKAGES}" if extras else _PACKAGES

    def build(disk, work):
        partition(disk, _PARTITIONS)
        root = bootstrap(work, packages, _EXCLUDED_PATHS, _BEFORE_PACKAGES)
        write_file_system(root, disk, start_mib=1, size_mib=3500)
        first_boot(QEMU, root, "root=/dev/vda1", "-drive", f"file={disk},if=virtio,format=raw")

    return cached_image(
        build, (packages, _PARTITIONS, _EXCLUDED_PATHS, _BEFORE_PACKAGES), set_up=_AFTER_PACKAGES, init=_FIRST_BOOT
    )


def cached_image(build, inputs, *, set_up, init):
    """Return an image's folder in the cache. It is built again when `inputs` or one of the two scripts changes.

    `build(disk, work)` fills the disk. It finds the keys and the scripts `set-up` and `first-boot` in `work/guest`.
    """
    recipe = repr((*inputs, set_up, init, SUDO_PASSWORD))
    folder = paths.cache() / f"guest-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = Path(f"{folder}.part")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            _build(unfinished, build, set_up, init)
            unfinished.rename(folder)
    return folder


def partition(disk, table):
    """Make an empty disk with a partition table in the format of sfdisk."""
    with disk.open("wb") as file:
        file.truncate(3800 << 20)
    _run([shutil.which("sfdisk", path=_SEARCH_PATH), "--quiet", disk], input=table)


def bootstrap(work, packages, excluded_paths, before_packages):
    """Install Debian in `work/root`, run the script `set-up` in it, and return its path."""
    run_as_root(
        "mmdebstrap",
        "--variant=minbase",
        f"--include={packages}",
        *(f"--dpkgopt=path-exclude={path}" for path in excluded_paths),
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=force-confold",
        f"--setup-hook={before_packages}",
        f"--customize-hook=copy-in {work / 'guest'} /",
        '--customize-hook=chroot "$1" sh /guest/set-up',
        "bookworm",
        work / "root",
    )
    return work / "root"


def write_file_system(tree, disk, *, start_mib, size_mib):
    """Write an ext4 file system with the files of a tree into a disk's file."""
    run_as_root("mke2fs", "-q", "-F", "-t", "ext4", "-d", tree, "-E", f"offset={start_mib << 20}", disk, f"{size_mib}M")


def first_boot(qemu, root, parameters, *drives):
    """Boot the oldest kernel in `root` without a boot loader, with the script `first-boot` as init."""
    kernel = min((root / "boot").glob("vmlinuz-*"))
    initrd = kernel.with_name(kernel.name.replace("vmlinuz", "initrd.img"))
    cmdline = f"rw {KERNEL_PARAMETERS} init=/first-boot quiet mitigations=off panic=1 {parameters}"
    boot = ["-kernel", kernel, "-append", cmdline, *(["-initrd", initrd] if initrd.exists() else [])]
    console = _run([*qemu, *boot, "-serial", "stdio", *drives], input="")
    assert "the-disk-is-ready" in console, console


def run_as_root(*command):
    """Run a command as root, through sudo if need be."""
    _run([*([] if os.geteuid() == 0 else ["sudo"]), *command])


def _build(folder, build, set_up, init):
    programs = ("mmdebstrap", "sfdisk", "qemu-img", QEMU[0])
    missing = [name for name in programs if not shutil.which(name, path=_SEARCH_PATH)]
    assert not missing, f"no {', '.join(missing)}; install qemu-system-x86, qemu-utils, mmdebstrap and fdisk"
    work = Path(tempfile.mkdtemp(prefix="labctl-guest-", dir="/var/tmp"))
    work.chmod(0o755)
    try:
        inputs = work / "guest"
        inputs.mkdir()
        shutil.copy(make_key(folder / "host_key"), inputs)
        shutil.copy(f"{make_key(folder / 'user_key')}.pub", inputs)
        (inputs / "password").write_text(f"asked:{SUDO_PASSWORD}\n")
        (inputs / "first-boot").write_text(init)
        (inputs / "set-up").write_text(set_up)
        build(folder / "disk.raw", work)
    finally:
        run_as_root("rm", "-rf", "--one-file-system", work)


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=3000, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
    return done.stdout
