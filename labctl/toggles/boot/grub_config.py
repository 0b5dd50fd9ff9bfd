"""Reading GRUB's configuration, and writing words for its script."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

_LINUX = re.compile(r"(linux(?:16|efi)?)\s+(\S*vmlinu[xz]-(\S+))(.*)")
_INITRD = re.compile(r"initrd(16|efi)?\s")
# What finds the files. The rest of an entry is left behind: `savedefault` would move the default, and Ubuntu's
# `recordfail` would make the next boot wait at the menu.
_FINDS_FILES = re.compile(r"(insmod|set root=|search|cryptomount|load_video|devicetree|set gfxpayload=)")


@dataclass(frozen=True)
class MenuEntry:
    names: tuple[str, ...]
    """Its title, its id and its position."""
    version: str
    cmdline: str | None
    """None where it depends on GRUB's variables."""
    script: str
    """The lines that boot its kernel, with @WORDS@ for the command line."""


def read_environment(found: Mapping[str, str]) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+)=(.*)", found.get("@grub_env", "")))


def blscfg_entries(found: Mapping[str, str]) -> dict[str, str]:
    """The files in `/boot/loader/entries`, if it is GRUB that reads them."""
    if not re.search(r"(?m)^\s*blscfg\b", found[found["@grub_config"]]):
        return {}
    return {path: text for path, text in found.items() if path.startswith("/boot/loader/entries/")}


def menu_entries(config: str, environment: Mapping[str, str]) -> tuple[list[MenuEntry], MenuEntry | None]:
    """The entries that boot this system's Linux kernels, and the default among them where that can be told."""
    own = re.sub(r"(?s)### BEGIN \S*os-prober ###.*?### END \S*os-prober ###", "", config)
    entries, position = [], -1
    for indent, kind, head, body in re.findall(
        r"(?ms)^([ \t]*)(menuentry|submenu) ([^\n]*)\{[ \t]*$(.*?)(?=^\s*(?:\}|menuentry |submenu ))", own
    ):
        position += not indent
        names = [*re.findall(r"'([^']*)'", head), *([] if indent else [str(position)])]
        if kind == "menuentry" and (entry := _entry(names, [line.strip() for line in body.splitlines()])):
            entries.append(entry)
    defaults = [it for it in re.findall(r'(?m)^\s*set default="?([^"\n]*)', config) if "next_entry" not in it]
    default = defaults[-1] if defaults else "0"
    default = (environment.get("saved_entry") or "0") if "saved_entry" in default else default
    name = default.rpartition(">")[2]
    by_position_in_submenu = ">" in default and name.isdecimal()
    return entries, next((it for it in entries if name in it.names and not by_position_in_submenu), None)


def grub_word(word: str) -> str:
    """As one argument of `linux`. GRUB itself puts double quotes around one that has a space."""
    bare = re.sub(r'\\(.)|"', lambda match: match[1] or "", word)
    return "'" + bare.replace("'", "'\\''") + "'"


def _entry(names: list[str], lines: list[str]) -> MenuEntry | None:
    # Ubuntu's cloud images try without an initrd first; the line before the initrd is the one that always works.
    initrd = next((at for at, line in enumerate(lines) if _INITRD.match(line)), len(lines))
    linux = next((match for line in reversed(lines[:initrd]) if (match := _LINUX.fullmatch(line))), None)
    if not linux or "rescue" in linux[3]:
        return None
    finding = [line for line in lines[:initrd] if _FINDS_FILES.match(line)]
    script = "\n".join([*finding, f"{linux[1]} {linux[2]} @WORDS@", *lines[initrd : initrd + 1]])
    return MenuEntry(tuple(names), linux[3].removesuffix(".efi.signed"), _words(linux[4]), script)


def _words(arguments: str) -> str | None:
    try:
        words = shlex.split(arguments)
    except ValueError:
        return None
    return None if "$" in arguments else " ".join(f'"{word}"' if " " in word else word for word in words)
