"""Building the undo script, which restores a host without labctl, and running its steps.

Any release may meet the undo script of another, so the names of the steps must not change.
"""

from collections.abc import Iterable
from typing import Literal

from labctl.hosts.facts.read import VULNERABILITIES
from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text, shell_variables
from labctl.hosts.shell import CommandResult
from labctl.toggles.boot.reboot import package_manager_function, reboot_function
from labctl.toggles.plans import SettingWrite
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import UNDO, RestoreRecord
from labctl.toggles.restore.standalone import standalone_script
from labctl.toggles.runtime.write import SETTINGS_TIMEOUT_S, put_commands, put_functions

UndoStep = Literal["disarm", "knobs", "finish", "forget"]
"""`knobs` restores the runtime settings. The undo scripts of other releases take these names, so they can't change."""
"""The top of `scripts/undo.sh` says what each one does."""


def undo_script(record: RestoreRecord, disarm_function: str | None) -> str:
    """Return the undo script for a host. `disarm_function` is the boot loader's, or None if nothing is rebooted."""
    # In the order and the form in which `grep '' FILES` prints them.
    vulnerabilities = [f"{VULNERABILITIES}{name}:{text}" for name, text in sorted(record.vulnerabilities.items())]
    return standalone_script(
        script_text(__package__, "undo.sh"),
        disarm_function or script_text(__package__, "no_boot_entry.sh"),
        put_functions(),
        _marked_boot_files_function(),
        package_manager_function(),
        reboot_function(),
        lease.tell_function(),
        shell_variables(FOUND_BOOT_ID=record.boot_id or "", FOUND_VULNERABILITIES="\n".join(vulnerabilities)),
        _settings_function("put_changed_settings", record.settings_to_restore(rebooted=False)),
        _settings_function("put_all_settings", record.settings_to_restore(rebooted=True)),
    )


async def run_undo_step(host: Host, step: UndoStep, *, check: bool) -> CommandResult:
    """Run one step of the undo script as root. If the script is missing, the lease has already restored the host."""
    command = f"sh {UNDO} {step}"
    script = f"[ ! -e {UNDO} ] || {command}"
    return await host.run(script, root=True, check=check, timeout=SETTINGS_TIMEOUT_S, label=command)


async def marked_boot_files(host: Host) -> list[str]:
    """Return the boot loaders' files that have labctl's kernel parameters. The first release's script can't tell."""
    script = f"{_marked_boot_files_function()}marked_boot_files"
    return (await host.output(script, root=True, label="search the boot entries for labctl's parameters")).splitlines()


def _marked_boot_files_function() -> str:
    return script_text(__package__, "marked_boot_files.sh")


def _settings_function(name: str, writes: Iterable[SettingWrite]) -> str:
    """Return a shell function that makes these writes."""
    commands = put_commands(writes) or [":"]
    body = "".join(f"  {command}\n" for command in commands)
    return f"{name}() {{\n{body}}}\n"
