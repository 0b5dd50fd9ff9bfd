"""The machines that a guest can be: a CPU, a firmware and a disk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from tests.support.guest_image import QEMU, image
from tests.support.guest_image_arm import QEMU_ARM, arm_image, nvme_disk
from tests.support.guest_image_dracut import dracut_image

_OVMF = "/usr/share/OVMF/OVMF"
_TWO_THREADS = ["-smp", "2,threads=2"]


def _virtio_disk(drive):
    return ["-drive", f"{drive},if=virtio"]


@dataclass(frozen=True)
class Machine:
    """What QEMU emulates, and the disk that it boots."""

    image: Callable = image
    """Returns the folder of the disk, which it builds if need be."""
    qemu: tuple = tuple(QEMU)
    """The start of QEMU's command. Of two `-cpu` options, the last counts."""
    uefi: str | None = None
    """How the names of the firmware's two files begin, or None for a BIOS."""
    attach_disk: Callable = _virtio_disk


HASWELL = Machine()
"""Linux 6.1, started by GRUB."""
SIBLING_THREADS = replace(HASWELL, qemu=(*QEMU, *_TWO_THREADS))
TWO_KERNELS = Machine(partial(image, extras=True))
"""Linux 6.12 as the default, and 6.1."""
SYSTEMD_BOOT = replace(TWO_KERNELS, uefi=_OVMF)

MATRIX = {
    "epyc-rome": replace(TWO_KERNELS, qemu=(*QEMU, "-cpu", "EPYC-Rome")),
    "neoverse-n1": Machine(arm_image, tuple(QEMU_ARM), "/usr/share/AAVMF/AAVMF", nvme_disk),
    "skylake-6.12": replace(TWO_KERNELS, qemu=(*QEMU, "-cpu", "Skylake-Server,-erms", *_TWO_THREADS)),
    "dracut-lvm": Machine(dracut_image, (*QEMU, "-cpu", "EPYC-Milan,-erms,-fsrm"), _OVMF),
}
"""The machines on which `make test-matrix` boots every toggle."""
