"""One-shot boots through systemd-boot. The guest boots by UEFI, with 6.12 as the default kernel and 6.1 beside it."""

import pytest

from tests.support.guest_checks import MELTDOWN
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
GUEST = {"uefi": True}


def test_systemd_boot_starts_another_kernel_once(guest):
    assert "through systemd-boot" in labctl("apply", "guest", "kernel=6.1", "pti=off", "--yes").stderr
    assert guest.sh(f"uname -r | cut -d- -f1; {MELTDOWN}") == "6.1.0\nVulnerable"
    assert labctl("restore", "guest", "--yes").stdout == "guest: restored\n"


def test_systemd_boot_falls_back(guest):
    failed = labctl("apply", "guest", "cmdline=rdinit=/none root=/dev/none panic=1", "--yes", status=1)
    assert "fell back to its default entry" in failed.stderr
