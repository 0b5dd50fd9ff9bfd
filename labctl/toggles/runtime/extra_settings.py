"""Reading how a host has its extra settings before any change: sysctls, `irq` and custom toggles.

Unlike those of `settings.PATHS`, they are read, watched and recorded only if some profile names them.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from labctl.hosts.facts.read import split_files
from labctl.hosts.host import Host
from labctl.hosts.script_files import shell_script
from labctl.hosts.shell import quote
from labctl.model.toggle_names import IRQ
from labctl.text import last_lines
from labctl.toggles.plans import SettingCommands, SettingWrite
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.runtime import interrupts, sysctls
from labctl.toggles.runtime.write import command_functions, read_script

_STATUS_TIMED_OUT = 124
_LIST_OF_CHOICES = re.compile(r"(?=.* )([\w+-]+ )*\[[\w+-]+\]( [\w+-]+)*")


class _Unusable(Exception):
    """The host does not have the setting, or it could not be set back."""


async def add_extra_settings(
    preflight: Preflight, host: Host, toggles: Iterable[str], custom: Mapping[str, SettingCommands], *, root: bool
) -> Preflight:
    """Return the preflight with the extra settings among these toggles, or the reason why each can't be used.

    Those that it already has are not read again, and without `root` those that need it are left out.
    """
    settings, problems = list(preflight.extra_settings), dict(preflight.setting_problems)
    for toggle in dict.fromkeys(toggles):
        if toggle in problems or preflight.found(toggle):
            continue
        try:
            if toggle in custom:
                settings += await _read_custom(host, toggle, custom[toggle], root=root)
            elif toggle.startswith("sysctl."):
                settings += await _read_sysctl(host, toggle, root=root)
            elif toggle == IRQ and root:
                settings += await _read_irq(host)
        except _Unusable as problem:
            problems[toggle] = str(problem)
    return replace(preflight, extra_settings=tuple(settings), setting_problems=problems)


def sysctls_in_sysroot(sysroot: Path, toggles: Iterable[str]) -> Preflight:
    """Return a preflight with those of the toggles' sysctls that a copied tree has. No command is run."""
    settings = []
    for toggle in dict.fromkeys(toggles):
        path = sysctls.path_of(toggle)
        copy = sysroot / path.lstrip("/")
        if toggle.startswith("sysctl.") and copy.is_file():
            settings.append(SettingWrite(toggle, path, copy.read_text(errors="replace").strip()))
    return Preflight(extra_settings=tuple(settings))


async def _read_sysctl(host: Host, toggle: str, *, root: bool) -> list[SettingWrite]:
    path, related = sysctls.path_of(toggle), " ".join(sysctls.related_patterns(toggle))
    script = shell_script(__package__, "read_sysctl.sh", SYSCTL_FILE=path, RELATED_PATTERNS=related)
    output = await host.output(script, root=root, label=f"read {path}")
    # The patterns may match the sysctl's own file, which is then printed twice.
    files = split_files("\n".join(dict.fromkeys(output.split("\n"))))
    mode = files.pop("@mode", "")
    if not mode:
        raise _Unusable(f"the kernel has no {path}; check the spelling, and that its module is loaded")
    if mode.startswith("d"):
        raise _Unusable(f"{path} is a folder of sysctls; name one of them")
    if mode[2] != "w":
        raise _Unusable(f"{path} is read-only")
    if mode[1] != "r" or (root and path not in files) or "\n" in files.get(path, ""):
        raise _Unusable(f"{path} shows no value that it could be set back to")
    return sysctls.sysctl_as_found(toggle, files) if path in files else []


async def _read_irq(host: Host) -> list[SettingWrite]:
    script = read_script([interrupts.affinities_write(""), interrupts.irqbalance_write("")])
    script += f"{interrupts.read_masks_script()}exit 0"
    files = split_files(await host.output(script, root=True, label="read the CPUs of network interrupts"))
    if not interrupts.parse_affinities(files[interrupts.AFFINITIES]) and not any(map(interrupts.is_rps_mask, files)):
        raise _Unusable("the host has no network device with interrupts or RPS")
    return interrupts.irq_as_found(files)


async def _read_custom(host: Host, toggle: str, commands: SettingCommands, *, root: bool) -> list[SettingWrite]:
    if commands.uid == 0 and not root:
        return []
    if commands.uid is None:
        commands = replace(commands, uid=int(await host.output("id -u")))
    script = f"{command_functions()}run_as {quote(commands.uid, commands.read)}"
    result = await host.run(script, root=root, check=False, label=commands.read)
    value = result.stdout.strip(" \t\r\n\v\f")
    errors = f": {last_lines(result.stderr, 1)}" if result.stderr.strip() else ""
    if result.status == _STATUS_TIMED_OUT:
        problem = "did not end within a minute"
    elif result.status:
        problem = f"failed with status {result.status}{errors}"
    elif not value:
        problem = f"printed nothing{errors}"
    elif "\n" in value:
        problem = "printed several lines"
    elif "\ufffd" in value or not value.replace("\t", " ").isprintable():
        problem = "printed something other than plain text"
    elif _LIST_OF_CHOICES.fullmatch(value):
        problem = f"printed a list of choices, {value!r}"
    else:
        return [SettingWrite(toggle, toggle, value, commands)]
    raise _Unusable(f"its read command {problem}; it must print the one value that its write command would restore")
