"""Ways to boot a host once with other words, leaving its default alone. Each gives scripts and reads their output."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from labctl.hosts.shell import quote
from labctl.toggles.boot.grub_config import blscfg_entries, grub_word, menu_entries, read_environment
from labctl.toggles.planning.preflight import BootSetup

Found = Mapping[str, str]
"""What `PROBE` printed: files by path, and other findings by names that start with @."""

# Entries are sorted by name, newest first, and the first may be the default. This name sorts as very old.
ENTRY = "a-labctl-once"
_EFI_VARIABLES = "/sys/firmware/efi/efivars"
_SYSTEMD_BOOT = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"

# An EFI variable is four bytes of attributes, then UTF-16. Its file can't be sought in, hence the `cat`.
PROBE = f"""
[ -d /run/systemd/system ] && echo @systemd:yes
command -v dracut >/dev/null && echo @dracut:yes
command -v kexec >/dev/null && echo @kexec:yes
grep -s '' /dev/null /proc/sys/kernel/kexec_load_disabled /sys/kernel/kexec_loaded /sys/kernel/security/lockdown
for kernel in /boot/vmlinuz-* /boot/vmlinux-*; do
  version=${{kernel#*/vmlinu?-}}
  [ -f "$kernel" ] && [ -d "/lib/modules/$version" ] || continue
  echo "@kernel $version:$kernel"
  for initrd in "/boot/initrd.img-$version" "/boot/initramfs-$version.img" "/boot/initrd-$version"; do
    [ -f "$initrd" ] && echo "@kernel $version:$initrd" && break
  done
done
for name in LoaderInfo LoaderEntryOneShot LoaderEntryDefault; do
  file={_EFI_VARIABLES}/$name-{_SYSTEMD_BOOT}
  [ -e $file ] && echo "@$name:$(cat $file | tail -c +5 | tr -d '\\000')"
done
if [ -e {_EFI_VARIABLES}/LoaderInfo-{_SYSTEMD_BOOT} ] && boot=$(bootctl --print-boot-path 2>/dev/null); then
  echo "@boot_path:$boot"
  grep -s '' /dev/null "$boot"/loader/entries/*.conf
  grep -hs '^default' "$(bootctl --print-esp-path)/loader/loader.conf" | sed 's/^/@default_line:/'
  bootctl list --no-pager 2>/dev/null | sed -n '/(default)/,/^$/s/^ *source: */@default_entry:/p'
fi
efi=; [ -d /sys/firmware/efi ] && efi='/boot/efi/EFI/*/grub.cfg'
for config in $efi /boot/grub2/grub.cfg /boot/grub/grub.cfg; do
  grep -qs next_entry "$config" || continue
  tools=grub; command -v grub2-editenv >/dev/null && tools=grub2
  env=${{config%/*}}/grubenv
  echo "@grub_config:$config"; echo "@grub_tools:$tools"
  grep -s '' /dev/null "$config" /boot/loader/entries/*.conf
  $tools-editenv "$env" list 2>/dev/null | sed 's/^/@grub_env:/'
  [ -s "$env" ] && echo "@grub_fs:$($tools-probe --target=fs "$env" 2>/dev/null)"
  echo "@grub_layers:$($tools-probe --target=abstraction "$env" 2>/dev/null | tr '\\n' ' ')"
  break
done
"""


class Loader(ABC):
    title: ClassVar[str]
    target: ClassVar[str] = "reboot.target"
    """What systemd is told to start, once the boot is armed."""

    @abstractmethod
    def in_use(self, found: Found, cmdline: str) -> bool: ...

    @abstractmethod
    def unsupported_reason(self, found: Found) -> str | None:
        """Why a boot for one time only can't be relied on."""

    @abstractmethod
    def setup(self, found: Found) -> BootSetup: ...

    @abstractmethod
    def arm(self, setup: BootSetup, kernel: str, words: Sequence[str]) -> str:
        """A script, for `set -e`, after which the next boot and only that one has these words."""

    @abstractmethod
    def disarm(self, setup: BootSetup) -> str:
        """A script that takes back whatever `arm` did, however far that got. It fails if something is left."""

    def passes(self, word: str, *, new: bool) -> bool:
        """Whether the kernel would get the word as it is."""
        return True


class _Grub(Loader):
    title = "GRUB"

    def in_use(self, found: Found, cmdline: str) -> bool:
        booted_by_it = "BOOT_IMAGE=" in cmdline and "systemd-boot" not in found.get("@LoaderInfo", "")
        return booted_by_it and "@grub_config" in found

    def unsupported_reason(self, found: Found) -> str | None:
        layers, system = found.get("@grub_layers", ""), found.get("@grub_fs", "")
        if not system:
            return "GRUB has no grubenv on a file system that it knows"
        if layers or system in ("btrfs", "zfs"):
            return f"GRUB can't write its grubenv on {layers or system}, so the entry would boot every time"
        if pending := read_environment(found).get("next_entry"):
            return f"GRUB is already set to boot {pending!r} next"
        return None

    def _details(self, found: Found) -> dict[str, str]:
        blank = "next_entry" in read_environment(found)
        folder = found["@grub_config"].rpartition("/")[0]
        return {"folder": folder, "tools": found["@grub_tools"], "at_rest": "set next_entry=" if blank else ""}

    def _editenv(self, setup: BootSetup) -> str:
        return quote(f"{setup.details['tools']}-editenv", f"{setup.details['folder']}/grubenv")

    def _select(self, setup: BootSetup) -> str:
        editenv = self._editenv(setup)
        return f"{editenv} set next_entry={ENTRY}\n{editenv} list | grep -qx next_entry={ENTRY}"

    def _deselect(self, setup: BootSetup) -> str:
        editenv, at_rest = self._editenv(setup), setup.details["at_rest"] or "unset next_entry"
        return f"if {editenv} list | grep -Eqx 'next_entry=({ENTRY})?'; then {editenv} {at_rest} || return; fi"


class GrubMenu(_Grub):
    """Debian, Ubuntu, SUSE and RHEL 7: an entry in `custom.cfg`, which GRUB reads after its own."""

    def in_use(self, found: Found, cmdline: str) -> bool:
        return super().in_use(found, cmdline) and not blscfg_entries(found)

    def unsupported_reason(self, found: Found) -> str | None:
        if "custom.cfg" not in found[found["@grub_config"]]:
            return "grub.cfg does not read custom.cfg"
        return super().unsupported_reason(found)

    def setup(self, found: Found) -> BootSetup:
        entries, default = menu_entries(found[found["@grub_config"]], read_environment(found))
        return BootSetup(
            kernels={entry.version: entry.script for entry in reversed(entries)},
            default_kernel=default.version if default else None,
            default_cmdline=default.cmdline if default else None,
            details=self._details(found),
        )

    def arm(self, setup: BootSetup, kernel: str, words: Sequence[str]) -> str:
        body = setup.kernels[kernel].replace("@WORDS@", " ".join(map(grub_word, words)), 1)
        # Where GRUB can't load the kernel it would wait at its menu; `reboot` brings the default instead.
        entry = f"menuentry 'labctl, one boot' --unrestricted --id {ENTRY} {{\n{body}\nboot\nreboot\n}}"
        block = f"\n# labctl begins\n{entry}\n# labctl ends\n"
        return f"printf %s {quote(block)} >>{self._custom(setup)}\n{self._select(setup)}"

    def disarm(self, setup: BootSetup) -> str:
        custom = self._custom(setup)
        # The block brought its own first newline, so what remains is what was there, byte for byte.
        cut = r"$_ = do { local $/; <STDIN> }; s/\n# labctl begins\n.*?(# labctl ends\n|\z)//sg; print"
        return f"""{self._deselect(setup)}
if grep -qsx '# labctl begins' {custom}; then
  rest=$(perl -e {quote(cut)} <{custom} && echo .) || return
  if [ "$rest" = . ]; then rm {custom}; else printf %s "${{rest%.}}" >{custom}; fi
fi"""

    def passes(self, word: str, *, new: bool) -> bool:
        """GRUB puts a backslash before these, which the kernel keeps. Words that came through it have them already."""
        return not (new and set(word) & set("\\'"))

    def _custom(self, setup: BootSetup) -> str:
        return quote(f"{setup.details['folder']}/custom.cfg")


class GrubBls(_Grub):
    """RHEL 8 and later, and Fedora: a file in `/boot/loader/entries`."""

    def in_use(self, found: Found, cmdline: str) -> bool:
        return super().in_use(found, cmdline) and bool(blscfg_entries(found))

    def unsupported_reason(self, found: Found) -> str | None:
        saved = read_environment(found).get("saved_entry", "")
        if not saved or saved.isdecimal():
            return "GRUB's default is a position in its menu, which a new entry could take"
        if re.search(r'(?m)^\s*(set )?save_default="?true', found[found["@grub_config"]]):
            return "GRUB makes the last entry booted its default"
        return super().unsupported_reason(found)

    def setup(self, found: Found) -> BootSetup:
        environment = read_environment(found)
        default = f"/boot/loader/entries/{environment.get('saved_entry')}.conf"
        return _entry_setup(blscfg_entries(found), default, self._details(found), environment)

    def arm(self, setup: BootSetup, kernel: str, words: Sequence[str]) -> str:
        default = "grubby --default-title 2>/dev/null || :"
        return f"{_add_entry('/boot', setup.kernels[kernel], words, default)}\n{self._select(setup)}"

    def disarm(self, setup: BootSetup) -> str:
        return f"{self._deselect(setup)}\nrm -f /boot/loader/entries/{ENTRY}.conf"

    def passes(self, word: str, *, new: bool) -> bool:
        """`blscfg` expands variables in the options and then runs them as a line of script, with no way to quote."""
        return bool(re.fullmatch(r'[\w.,:=/+@%^!" -]+', word))


class SystemdBoot(Loader):
    """An entry file, chosen through an EFI variable that the loader deletes as it reads it."""

    title = "systemd-boot"

    def in_use(self, found: Found, cmdline: str) -> bool:
        return "systemd-boot" in found.get("@LoaderInfo", "") and "@boot_path" in found

    def unsupported_reason(self, found: Found) -> str | None:
        if "@saved" in (found.get("@LoaderEntryDefault") or found.get("@default_line", "")):
            return "systemd-boot makes the last entry booted its default"
        if pending := found.get("@LoaderEntryOneShot"):
            return f"systemd-boot is already set to boot {pending!r} next"
        if not self.setup(found).kernels:
            return "systemd-boot has only unified kernel images, whose command line is built in"
        return None

    def setup(self, found: Found) -> BootSetup:
        boot = found["@boot_path"]
        entries = {path: text for path, text in found.items() if path.startswith(f"{boot}/loader/entries/")}
        return _entry_setup(entries, found.get("@default_entry", ""), {"folder": boot}, {})

    def arm(self, setup: BootSetup, kernel: str, words: Sequence[str]) -> str:
        default = "bootctl list --no-pager | sed -n '/(default)/,/^$/s/^ *id: *//p'"
        entry = _add_entry(setup.details["folder"], setup.kernels[kernel], words, default)
        return f"{entry}\nbootctl set-oneshot {ENTRY}.conf"

    def disarm(self, setup: BootSetup) -> str:
        variable = f"{_EFI_VARIABLES}/LoaderEntryOneShot-{_SYSTEMD_BOOT}"
        return f"""if [ -e {variable} ] && tr -d '\\000' <{variable} | grep -q {ENTRY}; then
  bootctl set-oneshot '' || return
fi
rm -f {quote(setup.details["folder"])}/loader/entries/{ENTRY}.conf"""

    def passes(self, word: str, *, new: bool) -> bool:
        return word.isascii()


class Kexec(Loader):
    """The running kernel starts the next one. Nothing on disk changes, so any other reset brings the default."""

    title = "kexec"
    target = "kexec.target"

    def in_use(self, found: Found, cmdline: str) -> bool:
        return True

    def unsupported_reason(self, found: Found) -> str | None:
        if "@kexec" not in found:
            return "kexec is not installed (kexec-tools)"
        if found.get("/proc/sys/kernel/kexec_load_disabled") == "1" or "/sys/kernel/kexec_loaded" not in found:
            return "kexec is disabled in this kernel"
        if found["/sys/kernel/kexec_loaded"] == "1":
            return "a kernel is already loaded for kexec"
        return None

    def setup(self, found: Found) -> BootSetup:
        kernels = {key.removeprefix("@kernel "): files for key, files in found.items() if key.startswith("@kernel ")}
        locked = "[none]" not in found.get("/sys/kernel/security/lockdown", "[none]")
        return BootSetup(kernels=kernels, details={"call": "-s" if locked else ""})

    def arm(self, setup: BootSetup, kernel: str, words: Sequence[str]) -> str:
        image, *initrd = setup.kernels[kernel].split("\n")
        options = [*setup.details["call"].split(), *(f"--initrd={file}" for file in initrd)]
        load = quote("kexec", "-l", image, *options, f"--append={' '.join(words)}")
        return f"{load}\ngrep -qx 1 /sys/kernel/kexec_loaded"

    def disarm(self, setup: BootSetup) -> str:
        return f"if grep -qsx 1 /sys/kernel/kexec_loaded; then kexec -u {setup.details['call']}; fi"


LOADERS: Mapping[str, Loader] = {
    "systemd-boot": SystemdBoot(),
    "grub-bls": GrubBls(),
    "grub": GrubMenu(),
    "kexec": Kexec(),
}


def _entry_setup(entries: Found, default: str, details: Mapping[str, str], variables: Mapping[str, str]) -> BootSetup:
    """From files of the Boot Loader Specification, of which the default's is preferred for its kernel."""
    kernels: dict[str, str] = {}
    default_kernel = default_cmdline = None
    for path in sorted(entries, key=lambda path: path != default):
        lines = [line.split(None, 1) for line in entries[path].splitlines() if not line.startswith("#")]
        pairs = [(line[0], line[1].strip()) for line in lines if len(line) == 2]
        keys = dict(pairs)
        if "linux" not in keys or ENTRY in path or "rescue" in keys["linux"]:
            continue
        version = keys["linux"].partition("vmlinuz-")[2] or keys.get("version", "")
        dropped = ("title", "options", "id", "sort-key", "machine-id")
        kernels.setdefault(version, "\n".join(f"{key} {value}" for key, value in pairs if key not in dropped))
        if path == default:
            options = " ".join(value for key, value in pairs if key == "options")
            default_kernel = version
            default_cmdline = re.sub(r"\$(\w+)", lambda name: variables.get(name[1], ""), options)
    return BootSetup(kernels=kernels, default_kernel=default_kernel, default_cmdline=default_cmdline, details=details)


def _add_entry(folder: str, lines: str, words: Sequence[str], name_default: str) -> str:
    # With no blank line: some versions of blscfg stop reading there.
    entry = f"title labctl, one boot\n{lines}\noptions {' '.join(words)}\n"
    return f"""before=$({name_default})
printf %s {quote(entry)} >{quote(folder)}/loader/entries/{ENTRY}.conf
if [ "$({name_default})" != "$before" ]; then
  echo "a new boot entry would become the default; set LABCTL_BOOT=kexec" >&2; exit 1
fi"""
