"""What both kinds of GRUB 2 share: the variable `next_entry` in grubenv selects an entry for one boot."""

from labctl.toggles.boot.grub_config import parse_environment
from labctl.toggles.boot.loaders.base import ENTRY_ID, Loader, ProbeOutput, loader_script
from labctl.toggles.preflight_result import BootSetup


class Grub(Loader):
    """The base class of the two GRUB 2 loaders. A subclass adds and removes the entry."""

    title = "GRUB"

    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        booted_by_grub = "BOOT_IMAGE=" in cmdline and "systemd-boot" not in probe.get("@LoaderInfo", "")
        return booted_by_grub and "@grub_config" in probe

    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        layers, file_system = probe.get("@grub_layers", ""), probe.get("@grub_fs", "")
        if not file_system:
            return "GRUB has no grubenv on a file system that it knows"
        if layers or file_system in ("btrfs", "zfs"):
            return f"GRUB can't write its grubenv on {layers or file_system}, so the entry would boot every time"
        if pending := grub_environment(probe).get("next_entry"):
            return f"GRUB is already set to boot {pending!r} next"
        return None


def grub_config(probe: ProbeOutput) -> str:
    """Return the text of grub.cfg."""
    return probe[probe["@grub_config"]]


def grub_environment(probe: ProbeOutput) -> dict[str, str]:
    """Return the variables in grubenv."""
    return parse_environment(probe.get("@grub_env", ""))


def grub_details(probe: ProbeOutput) -> dict[str, str]:
    """Return the `details` of a `BootSetup`: GRUB's folder, the prefix of its tools, and how to reset `next_entry`."""
    return {
        "folder": probe["@grub_config"].rpartition("/")[0],
        "tools": probe["@grub_tools"],
        "at_rest": "set next_entry=" if "next_entry" in grub_environment(probe) else "",
    }


def select_script(setup: BootSetup) -> str:
    """Return a script that selects labctl's entry for the next boot."""
    return loader_script("grub_select.sh", **_grubenv_variables(setup))


def deselect_function(setup: BootSetup) -> str:
    """Return the shell function `deselect_grub_entry`."""
    had_next_entry = "yes" if setup.details["at_rest"] else "no"
    return loader_script("grub_deselect.sh", **_grubenv_variables(setup), HAD_NEXT_ENTRY=had_next_entry)


def _grubenv_variables(setup: BootSetup) -> dict[str, str]:
    return {
        "GRUB_EDITENV": f"{setup.details['tools']}-editenv",
        "GRUBENV": f"{setup.details['folder']}/grubenv",
        "ENTRY_ID": ENTRY_ID,
    }
