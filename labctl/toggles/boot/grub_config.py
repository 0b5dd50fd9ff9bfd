"""Parsing grub.cfg and grubenv, and quoting kernel parameters for GRUB's script language."""

import operator
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

PARAMETERS_PLACEHOLDER = "@WORDS@"
"""Stands for the kernel parameters in `MenuEntry.script`. Histories hold such scripts, so it must not change."""

_OTHER_SYSTEMS = re.compile(r"### (BEGIN|END) \S*os-prober ###")
_BLOCK_START = re.compile(r"(?P<kind>menuentry|submenu|function)\s+(?P<head>.*)\{(?P<rest>\s*|\s.*\})")
_ID_OPTIONS = ("--id", "$menuentry_id_option", "${menuentry_id_option}")
_SET_DEFAULT = re.compile(r'^\s*set default="?([^"\n]*)', re.MULTILINE)
_LINUX = re.compile(r"(?P<command>linux(?:16|efi)?)\s+(?P<image>\S*vmlinu[xz]-(?P<version>\S+))(?P<arguments>.*)")
_INITRD = re.compile(r"initrd(16|efi)?\s")
# The commands that GRUB needs to find and load a kernel. The rest of an entry is not copied: `savedefault` would
# change the default, and Ubuntu's `recordfail` would make the next boot wait at the menu.
_SETUP_COMMAND = re.compile(r"(insmod|set root=|search|cryptomount|load_video|devicetree|set gfxpayload=)")


@dataclass(frozen=True)
class MenuEntry:
    """An entry in grub.cfg that boots a Linux kernel."""

    path: tuple[frozenset[str], ...]
    """What `default` can call each submenu around it, and then the entry: the title, the id and the position."""
    version: str
    cmdline: str | None
    """Its kernel parameters, or None if they depend on GRUB's variables."""
    script: str
    """The GRUB commands that load its kernel, with `PARAMETERS_PLACEHOLDER` for the kernel parameters."""


@dataclass
class _Block:
    """A menu, an entry or a function, while its lines are being read."""

    path: tuple[frozenset[str], ...] = ()
    items: int = 0
    lines: list[str] = field(default_factory=list)


def parse_environment(listing: str) -> dict[str, str]:
    """Return the variables that `grub-editenv list` printed."""
    return dict(re.findall(r"(?m)^(\w+)=(.*)", listing))


def menu_entries(config: str, environment: Mapping[str, str]) -> tuple[list[MenuEntry], MenuEntry | None]:
    """Return the entries that boot this system's Linux kernels, and the default one if it can be identified."""
    entries = [entry for block in _own_entries(config) if (entry := _parse_entry(block))]
    default_path = _default_name(config, environment).split(">")
    for entry in entries:
        if len(entry.path) == len(default_path) and all(map(operator.contains, entry.path, default_path)):
            return entries, entry
    return entries, None


def quote_for_grub(parameter: str) -> str:
    """Quote a kernel parameter as one argument of GRUB's `linux` command.

    Double quotes and backslashes are removed first, because GRUB adds them again where they are needed.
    """
    bare = re.sub(r'\\(.)|"', lambda match: match[1] or "", parameter)
    return "'" + bare.replace("'", "'\\''") + "'"


def _own_entries(config: str) -> list[_Block]:
    """Return the `menuentry` blocks, except for those of other systems. Those still take up positions in the menu."""
    entries = []
    open_blocks = [_Block()]
    is_other_system = False
    for line in map(str.strip, config.splitlines()):
        parent = open_blocks[-1]
        if marker := _OTHER_SYSTEMS.fullmatch(line):
            is_other_system = marker[1] == "BEGIN"
        elif start := _BLOCK_START.fullmatch(line):
            block = _Block((*parent.path, frozenset([str(parent.items), *_title_and_id(start["head"])])))
            parent.items += start["kind"] != "function"
            if start["kind"] == "menuentry" and not is_other_system:
                entries.append(block)
            if not start["rest"]:
                open_blocks.append(block)
        elif line.startswith("}") and len(open_blocks) > 1:
            open_blocks.pop()
        else:
            parent.lines.append(line)
    return entries


def _title_and_id(head: str) -> list[str]:
    """Return the names among the arguments of `menuentry` or `submenu`."""
    words = _split_words(head.replace(" --id=", " --id ")) or []
    return words[:1] + [word for option, word in pairwise(words) if option in _ID_OPTIONS]


def _default_name(config: str, environment: Mapping[str, str]) -> str:
    """Return the title, id or position of the default entry, after those of its submenus, each followed by `>`."""
    defaults = [value for value in _SET_DEFAULT.findall(config) if "next_entry" not in value]
    default = defaults[-1] if defaults else "0"
    return (environment.get("saved_entry") or "0") if "saved_entry" in default else default


def _parse_entry(block: _Block) -> MenuEntry | None:
    """Return the entry in a block, or None if it boots a rescue kernel or something other than Linux."""
    # Ubuntu's cloud images also try to boot without an initrd. The `linux` line before the initrd always works.
    lines = block.lines
    initrd_index = next((index for index, line in enumerate(lines) if _INITRD.match(line)), len(lines))
    before_initrd, initrd_lines = lines[:initrd_index], lines[initrd_index : initrd_index + 1]
    linux = next((match for line in reversed(before_initrd) if (match := _LINUX.fullmatch(line))), None)
    if not linux or "rescue" in linux["version"]:
        return None
    setup_lines = [line for line in before_initrd if _SETUP_COMMAND.match(line)]
    linux_line = f"{linux['command']} {linux['image']} {PARAMETERS_PLACEHOLDER}"
    return MenuEntry(
        path=block.path,
        version=linux["version"].removesuffix(".efi.signed"),
        cmdline=_kernel_cmdline(linux["arguments"]),
        script="\n".join([*setup_lines, linux_line, *initrd_lines]),
    )


def _kernel_cmdline(arguments: str) -> str | None:
    """Return the command line that the kernel gets from these arguments of `linux`, or None if that is unknown."""
    words = None if "$" in arguments else _split_words(arguments)
    if words is None:
        return None
    escaped = [re.sub(r"""[\\'"]""", r"\\\g<0>", word) for word in words]
    return " ".join(f'"{word}"' if " " in word else word for word in escaped)


def _split_words(text: str) -> list[str] | None:
    """Return the words of a line of GRUB's script without their quotes, or None if a quote is never closed."""
    try:
        return shlex.split(text)
    except ValueError:
        return None
