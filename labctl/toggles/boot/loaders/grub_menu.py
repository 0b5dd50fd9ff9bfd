"""GRUB 2 with its entries in grub.cfg: Debian, Ubuntu, SUSE and RHEL 7."""

from collections.abc import Sequence

from labctl.toggles.boot.grub_config import PARAMETERS_PLACEHOLDER, menu_entries, quote_for_grub
from labctl.toggles.boot.loaders.base import ENTRY_ID, ProbeOutput, loader_script
from labctl.toggles.boot.loaders.grub import (
    Grub,
    deselect_function,
    grub_config,
    grub_details,
    grub_environment,
    select_script,
)
from labctl.toggles.boot.loaders.grub_bls import blscfg_entries
from labctl.toggles.preflight_result import BootSetup


class GrubMenu(Grub):
    """Adds an entry to `custom.cfg`, which GRUB reads after its own entries."""

    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        return super().in_use(probe, cmdline) and not blscfg_entries(probe)

    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        if "custom.cfg" not in grub_config(probe):
            return "grub.cfg does not read custom.cfg"
        return super().unsupported_reason(probe)

    def setup(self, probe: ProbeOutput) -> BootSetup:
        entries, default = menu_entries(grub_config(probe), grub_environment(probe))
        return BootSetup(
            # Reversed, so that the first entry for each kernel wins.
            kernels={entry.version: entry.script for entry in reversed(entries)},
            default_kernel=default.version if default else None,
            default_cmdline=default.cmdline if default else None,
            details=grub_details(probe),
        )

    def arm_script(self, setup: BootSetup, kernel: str, parameters: Sequence[str]) -> str:
        arguments = " ".join(quote_for_grub(parameter) for parameter in parameters)
        entry_lines = [
            f"menuentry 'labctl, one boot' --unrestricted --id {ENTRY_ID} {{",
            setup.kernels[kernel].replace(PARAMETERS_PLACEHOLDER, arguments, 1),
            "boot",
            # If GRUB can't load the kernel, it would wait at its menu. A reboot starts the default entry instead.
            "reboot",
            "}",
        ]
        add_entry = loader_script("grub_menu_arm.sh", CUSTOM_CFG=_custom_cfg(setup), ENTRY_TEXT="\n".join(entry_lines))
        return f"{add_entry}\n{select_script(setup)}"

    def disarm_function(self, setup: BootSetup) -> str:
        disarm = loader_script("grub_menu_disarm.sh", CUSTOM_CFG=_custom_cfg(setup))
        return f"{disarm}\n{deselect_function(setup)}"

    def can_pass(self, parameter: str, *, new: bool) -> bool:
        """Return False for a new parameter with a backslash or a single quote.

        GRUB puts a backslash before those, and the kernel keeps it. A parameter of the running kernel already has it.
        """
        return not (new and ("\\" in parameter or "'" in parameter))


def _custom_cfg(setup: BootSetup) -> str:
    return f"{setup.details['folder']}/custom.cfg"
