"""The script that leaves the record, the undo script and a running lease on a host, before anything there changes."""

from labctl.hosts.script_files import script_text, shell_variables
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import RestoreRecord
from labctl.toggles.restore.undo import undo_script

STATUS_TAKEN = 75
"""The exit status of the install script if the host has someone else's record."""


def install_script(record: RestoreRecord, disarm_function: str | None, lease_s: float, login_uid: int) -> str:
    """Return a script for root that writes the files and starts the lease, unless the host has another's record.

    Give it to `sh` on standard input: on a host with several hundred CPUs it is too long for an argument of sudo.
    It is one block, so the shell runs none of it if the connection is lost before the end.
    """
    record_text = record.text()
    variables = shell_variables(
        RECORD_TEXT=record_text,
        UNDO_SCRIPT=undo_script(record, disarm_function),
        LEASE_SCRIPT=lease.lease_script(lease_s, login_uid),
        LEASE_UNIT=script_text(__package__, lease.SERVICE),
        UNDO_UNIT=script_text(__package__, "labctl-undo.service"),
        OWNER_LINE=next(line for line in record_text.splitlines() if line.startswith('"owner"')),
        STATUS_TAKEN=STATUS_TAKEN,
        FOUND_CMDLINE=CommandLine.parse(record.cmdline) if disarm_function else "",
    )
    commands = variables + script_text(__package__, "install.sh") + lease.start_script(lease_s, login_uid)
    return f"{{\n{commands}}}\n"
