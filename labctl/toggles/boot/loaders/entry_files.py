"""Reading and writing entry files of the Boot Loader Specification, which GRUB's blscfg and systemd-boot use."""

import re
from collections.abc import Mapping, Sequence

from labctl.toggles.boot.loaders.base import ENTRY_ID, ProbeOutput
from labctl.toggles.preflight_result import BootSetup

# labctl's entry has its own title and options, and must neither share an id with its model nor sort beside it.
_KEYS_NOT_COPIED = ("title", "options", "id", "sort-key", "machine-id")


def entry_path(boot_folder: str, entry_id: str = ENTRY_ID) -> str:
    """Return the path of an entry's file: by default, that of labctl's entry."""
    return f"{boot_folder}/loader/entries/{entry_id}.conf"


def entry_files_in(boot_folder: str, probe: ProbeOutput) -> dict[str, str]:
    """Return the text of each entry file on a boot partition, by path."""
    return {path: text for path, text in probe.items() if path.startswith(f"{boot_folder}/loader/entries/")}


def entry_text(copied_lines: str, parameters: Sequence[str]) -> str:
    """Return the text of labctl's entry file. It has no blank line, because some versions of blscfg stop at one."""
    return f"title labctl, one boot\n{copied_lines}\noptions {' '.join(parameters)}\n"


def setup_from_entry_files(
    entries: Mapping[str, str], default_path: str, details: Mapping[str, str], variables: Mapping[str, str]
) -> BootSetup:
    """Return the kernels that these entry files boot, each with the lines to copy into labctl's entry.

    Where several entries boot one kernel, the default entry is preferred. `variables` are expanded in its options.
    """
    kernels: dict[str, str] = {}
    default_kernel = default_cmdline = None
    default_first = sorted(entries, key=lambda path: path != default_path)
    for path in default_first:
        pairs = _parse_entry(entries[path])
        values = dict(pairs)
        if "linux" not in values or ENTRY_ID in path or "rescue" in values["linux"]:
            continue
        version = values["linux"].partition("vmlinuz-")[2] or values.get("version", "")
        kernels.setdefault(version, "\n".join(f"{key} {value}" for key, value in pairs if key not in _KEYS_NOT_COPIED))
        if path == default_path:
            options = " ".join(value for key, value in pairs if key == "options")
            default_kernel = version
            default_cmdline = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], ""), options)
    return BootSetup(kernels=kernels, default_kernel=default_kernel, default_cmdline=default_cmdline, details=details)


def _parse_entry(text: str) -> list[tuple[str, str]]:
    """Return the keys and values of an entry file, in order. A key may occur more than once."""
    pairs = []
    for line in text.splitlines():
        fields = line.split(None, 1)
        if len(fields) == 2 and not fields[0].startswith("#"):
            pairs.append((fields[0], fields[1].strip()))
    return pairs
