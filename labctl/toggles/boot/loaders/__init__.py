"""The ways to boot a host once with other kernel parameters: one module for each boot loader, and one for kexec."""

from collections.abc import Mapping

from labctl.toggles.boot.loaders.base import Loader
from labctl.toggles.boot.loaders.grub_bls import GrubBls
from labctl.toggles.boot.loaders.grub_menu import GrubMenu
from labctl.toggles.boot.loaders.kexec import Kexec
from labctl.toggles.boot.loaders.systemd_boot import SystemdBoot

LOADERS: Mapping[str, Loader] = {
    "systemd-boot": SystemdBoot(),
    "grub-bls": GrubBls(),
    "grub": GrubMenu(),
    "kexec": Kexec(),
}
"""Every way to boot, in the order in which they are tried. Histories store the keys, so they must not change."""
