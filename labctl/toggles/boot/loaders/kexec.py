"""Booting with kexec, for hosts whose boot loader has no safe one-shot boot."""

from collections.abc import Sequence

from labctl.toggles.boot.loaders.base import Loader, ProbeOutput, loader_script
from labctl.toggles.preflight_result import BootSetup


class Kexec(Loader):
    """Has the running kernel start the next one. Nothing on disk changes, so any other reset boots the default."""

    title = "kexec"
    systemd_target = "kexec.target"

    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        """Return False: kexec is only the fallback, never the host's own boot loader."""
        return False

    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        if "@kexec" not in probe:
            return "kexec is not installed (kexec-tools)"
        if probe.get("/proc/sys/kernel/kexec_load_disabled") == "1" or "/sys/kernel/kexec_loaded" not in probe:
            return "kexec is disabled in this kernel"
        if probe["/sys/kernel/kexec_loaded"] == "1":
            return "a kernel is already loaded for kexec"
        return None

    def setup(self, probe: ProbeOutput) -> BootSetup:
        # Each kernel has the path of its image, and that of its initrd on a second line.
        kernels = {key.removeprefix("@kernel "): paths for key, paths in probe.items() if key.startswith("@kernel ")}
        # Under lockdown the kernel allows only kexec_file_load, which `-s` selects.
        locked_down = "[none]" not in probe.get("/sys/kernel/security/lockdown", "[none]")
        return BootSetup(kernels=kernels, details={"call": "-s" if locked_down else ""})

    def arm_script(self, setup: BootSetup, kernel: str, parameters: Sequence[str]) -> str:
        image, _, initrd = setup.kernels[kernel].partition("\n")
        return loader_script(
            "kexec_arm.sh",
            KERNEL_IMAGE=image,
            INITRD=initrd,
            KERNEL_PARAMETERS=" ".join(parameters),
            KEXEC_OPTION=setup.details["call"],
        )

    def disarm_function(self, setup: BootSetup) -> str:
        return loader_script("kexec_disarm.sh", KEXEC_OPTION=setup.details["call"])
