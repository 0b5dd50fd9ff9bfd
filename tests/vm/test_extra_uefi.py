"""One-shot boots through systemd-boot. The guest boots by UEFI, with 6.12 as the default kernel and 6.1 beside it."""

import pytest

from tests.support.guest_checks import MELTDOWN
from tests.support.guest_machines import SYSTEMD_BOOT
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
MACHINE = SYSTEMD_BOOT


def test_systemd_boot_starts_another_kernel_once(guest):
    assert "through systemd-boot" in labctl("apply", "guest", "kernel=6.1", "pti=off", "--yes").stderr
    assert guest.sh(f"uname -r | cut -d- -f1; {MELTDOWN}") == "6.1.0\nVulnerable"
    assert labctl("restore", "guest", "--yes").stdout == "guest: restored\n"


def test_an_update_during_the_boot_does_not_keep_its_parameters(guest):
    entries = "grep -h ^options /efi/loader/entries/*"
    as_found = guest.sh(entries)
    guest.sh("cp -a /efi /root/efi; mv /etc/kernel/cmdline /root")
    labctl("apply", "guest", "all-off", "--yes")
    # This is the hook that update-initramfs calls.
    update = "/etc/initramfs/post-update.d/systemd-boot $(uname -r) /boot/initrd.img-$(uname -r) >/dev/null"
    assert "mitigations=off" in guest.sh(
        f"mv /etc/kernel/cmdline /run; {update}; mv /run/cmdline /etc/kernel; {entries}"
    )
    assert guest.sh(f"{update}; {entries}") == as_found
    assert labctl("restore", "guest", "--yes").stdout == "guest: restored\n"
    assert guest.sh("ls /etc/kernel/cmdline 2>/dev/null; mv /root/cmdline /etc/kernel; cp -a /root/efi /") == ""


def test_systemd_boot_falls_back(guest):
    failed = labctl("apply", "guest", "cmdline=rdinit=/none root=/dev/none panic=1", "--yes", status=1)
    assert "fell back to its default entry" in failed.stderr
