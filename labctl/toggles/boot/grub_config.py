"""Parsing grub.cfg and grubenv, and quoting kernel parameters for GRUB's script language."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

PARAMETERS_PLACEHOLDER = "@WORDS@"
"""Stands for the kernel parameters in `MenuEntry.script`. Histories hold such scripts, so it must not change."""

_OTHER_SYSTEMS = re.compile(r"### BEGIN \S*os-prober ###.*?### END \S*os-prober ###", re.DOTALL)
_MENU_ITEM = re.compile(
    r"^(?P<indent>[ \t]*)(?P<kind>menuentry|submenu) (?P<head>[^\n]*)\{[ \t]*$"
    r"(?P<body>.*?)(?=^\s*(?:\}|menuentry |submenu ))",
    re.MULTILINE | re.DOTALL,
)
_SET_DEFAULT = re.compile(r'^\s*set default="?([^"\n]*)', re.MULTILINE)
_LINUX = re.compile(r"(?P<command>linux(?:16|efi)?)\s+(?P<image>\S*vmlinu[xz]-(?P<version>\S+))(?P<arguments>.*)")
_INITRD = re.compile(r"initrd(16|efi)?\s")
# The commands that GRUB needs to find and load a kernel. The rest of an entry is not copied: `savedefault` would
# change the default, and Ubuntu's `recordfail` would make the next boot wait at the menu.
_SETUP_COMMAND = re.compile(r"(insmod|set root=|search|cryptomount|load_video|devicetree|set gfxpayload=)")


@dataclass(frozen=True)
class MenuEntry:
    """An entry in grub.cfg that boots a Linux kernel."""

    names: tuple[str, ...]
    """What `default` can call it: its title, its id and, outside a submenu, its position."""
    version: str
    cmdline: str | None
    """Its kernel parameters, or None if they depend on GRUB's variables."""
    script: str
    """The GRUB commands that load its kernel, with `PARAMETERS_PLACEHOLDER` for the kernel parameters."""


def parse_environment(listing: str) -> dict[str, str]:
    """Return the variables that `grub-editenv list` printed."""
    return dict(re.findall(r"(?m)^(\w+)=(.*)", listing))


def menu_entries(config: str, environment: Mapping[str, str]) -> tuple[list[MenuEntry], MenuEntry | None]:
    """Return the entries that boot this system's Linux kernels, and the default one if it can be identified."""
    config = _OTHER_SYSTEMS.sub("", config)
    entries = []
    position = 0
    for item in _MENU_ITEM.finditer(config):
        names = re.findall(r"'([^']*)'", item["head"])
        if not item["indent"]:
            names.append(str(position))
            position += 1
        if item["kind"] == "menuentry" and (entry := _parse_entry(names, item["body"])):
            entries.append(entry)
    default_name = _default_name(config, environment)
    return entries, next((entry for entry in entries if default_name in entry.names), None)


def quote_for_grub(parameter: str) -> str:
    """Quote a kernel parameter as one argument of GRUB's `linux` command.

    Double quotes and backslashes are removed first, because GRUB adds them again where they are needed.
    """
    bare = re.sub(r'\\(.)|"', lambda match: match[1] or "", parameter)
    return "'" + bare.replace("'", "'\\''") + "'"


def _default_name(config: str, environment: Mapping[str, str]) -> str | None:
    """Return the title, id or position of the default entry, or None if it is a position inside a submenu."""
    defaults = [value for value in _SET_DEFAULT.findall(config) if "next_entry" not in value]
    default = defaults[-1] if defaults else "0"
    if "saved_entry" in default:
        default = environment.get("saved_entry") or "0"
    name = default.rpartition(">")[2]
    return None if ">" in default and name.isdecimal() else name


def _parse_entry(names: list[str], body: str) -> MenuEntry | None:
    """Return the entry with this body, or None if it boots a rescue kernel or something other than Linux."""
    # Ubuntu's cloud images also try to boot without an initrd. The `linux` line before the initrd always works.
    lines = [line.strip() for line in body.splitlines()]
    initrd_index = next((index for index, line in enumerate(lines) if _INITRD.match(line)), len(lines))
    before_initrd, initrd_lines = lines[:initrd_index], lines[initrd_index : initrd_index + 1]
    linux = next((match for line in reversed(before_initrd) if (match := _LINUX.fullmatch(line))), None)
    if not linux or "rescue" in linux["version"]:
        return None
    setup_lines = [line for line in before_initrd if _SETUP_COMMAND.match(line)]
    linux_line = f"{linux['command']} {linux['image']} {PARAMETERS_PLACEHOLDER}"
    return MenuEntry(
        names=tuple(names),
        version=linux["version"].removesuffix(".efi.signed"),
        cmdline=_kernel_cmdline(linux["arguments"]),
        script="\n".join([*setup_lines, linux_line, *initrd_lines]),
    )


def _kernel_cmdline(arguments: str) -> str | None:
    """Return the command line that the kernel gets from these arguments of `linux`, or None if that is unknown."""
    if "$" in arguments:
        return None
    try:
        parameters = shlex.split(arguments)
    except ValueError:
        return None
    return " ".join(f'"{parameter}"' if " " in parameter else parameter for parameter in parameters)
