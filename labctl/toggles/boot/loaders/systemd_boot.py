"""The boot loader systemd-boot."""

from collections.abc import Sequence

from labctl.toggles.boot.loaders.base import ENTRY_ID, Loader, ProbeOutput, loader_script
from labctl.toggles.boot.loaders.entry_files import entry_files_in, entry_path, entry_text, setup_from_entry_files
from labctl.toggles.preflight_result import BootSetup


class SystemdBoot(Loader):
    """Adds an entry file, and selects it through an EFI variable that the loader deletes as it reads it."""

    title = "systemd-boot"

    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        return "systemd-boot" in probe.get("@LoaderInfo", "") and "@boot_path" in probe

    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        default = probe.get("@LoaderEntryDefault") or probe.get("@default_line", "")
        if "@saved" in default:
            return "systemd-boot makes the last entry booted its default"
        if pending := probe.get("@LoaderEntryOneShot"):
            return f"systemd-boot is already set to boot {pending!r} next"
        if not self.setup(probe).kernels:
            return "systemd-boot has only unified kernel images, whose command line is built in"
        return None

    def setup(self, probe: ProbeOutput) -> BootSetup:
        folder = probe["@boot_path"]
        default_path = probe.get("@default_entry", "")
        return setup_from_entry_files(entry_files_in(folder, probe), default_path, {"folder": folder}, variables={})

    def arm_script(self, setup: BootSetup, kernel: str, parameters: Sequence[str]) -> str:
        return loader_script(
            "entry_file.sh",
            "systemd_boot_arm.sh",
            ENTRY_ID=ENTRY_ID,
            ENTRY_FILE=entry_path(setup.details["folder"]),
            ENTRY_TEXT=entry_text(setup.kernels[kernel], parameters),
        )

    def disarm_function(self, setup: BootSetup) -> str:
        entry_file = entry_path(setup.details["folder"])
        return loader_script("systemd_boot_disarm.sh", ENTRY_ID=ENTRY_ID, ENTRY_FILE=entry_file)

    def can_pass(self, parameter: str, *, new: bool) -> bool:
        return parameter.isascii()
