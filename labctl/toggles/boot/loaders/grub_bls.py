"""GRUB 2 with a file for each entry, as in the Boot Loader Specification: RHEL 8 and later, and Fedora."""

import re
from collections.abc import Sequence

from labctl.toggles.boot.loaders.base import ProbeOutput, loader_script
from labctl.toggles.boot.loaders.entry_files import entry_files_in, entry_path, entry_text, setup_from_entry_files
from labctl.toggles.boot.loaders.grub import (
    Grub,
    deselect_function,
    grub_config,
    grub_details,
    grub_environment,
    select_script,
)
from labctl.toggles.preflight_result import BootSetup

_BOOT = "/boot"


class GrubBls(Grub):
    """Adds a file to `/boot/loader/entries`."""

    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        return super().in_use(probe, cmdline) and bool(blscfg_entries(probe))

    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        saved_entry = grub_environment(probe).get("saved_entry", "")
        if not saved_entry or saved_entry.isdecimal():
            return "GRUB's default is a position in its menu, which a new entry could take"
        if re.search(r'(?m)^\s*(set )?save_default="?true', grub_config(probe)):
            return "GRUB makes the last entry booted its default"
        return super().unsupported_reason(probe)

    def setup(self, probe: ProbeOutput) -> BootSetup:
        environment = grub_environment(probe)
        default_path = entry_path(_BOOT, environment.get("saved_entry", ""))
        return setup_from_entry_files(blscfg_entries(probe), default_path, grub_details(probe), environment)

    def arm_script(self, setup: BootSetup, kernel: str, parameters: Sequence[str]) -> str:
        text = entry_text(setup.kernels[kernel], parameters)
        add_entry = loader_script("entry_file.sh", "grub_bls_arm.sh", ENTRY_FILE=entry_path(_BOOT), ENTRY_TEXT=text)
        return f"{add_entry}\n{select_script(setup)}"

    def disarm_function(self, setup: BootSetup) -> str:
        disarm = loader_script("grub_bls_disarm.sh", ENTRY_FILE=entry_path(_BOOT))
        return f"{disarm}\n{deselect_function(setup)}"

    def can_pass(self, parameter: str, *, new: bool) -> bool:
        """Return False for a parameter with a character that has a meaning in GRUB's script language.

        `blscfg` expands variables in the options and then runs them as a line of script, with no way to quote.
        """
        return bool(re.fullmatch(r'[\w.,:=/+@%^!" -]+', parameter))


def blscfg_entries(probe: ProbeOutput) -> dict[str, str]:
    """Return the files in `/boot/loader/entries` by path, or nothing if grub.cfg does not read them."""
    if not re.search(r"(?m)^\s*blscfg\b", grub_config(probe)):
        return {}
    return entry_files_in(_BOOT, probe)
