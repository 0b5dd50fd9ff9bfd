"""The lease: a countdown on a changed host, which undoes the change when labctl stops renewing it."""

import math

from labctl.errors import InputError
from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text, shell_variables
from labctl.toggles.boot.reboot import reboot_function
from labctl.toggles.restore.standalone import standalone_script
from labctl.units import duration_setting

SERVICE = "labctl-lease.service"
_SHORTEST_LEASE_S = 10


def lease_seconds() -> float:
    """Return how long a changed host waits to hear from labctl before it restores itself."""
    return check_lease(duration_setting("LABCTL_LEASE", "30m"), "LABCTL_LEASE")


def check_lease(seconds: float, source: str) -> float:
    """Return `seconds`, or raise InputError if that is too short. `source` is the flag or variable that gave it."""
    if seconds < _SHORTEST_LEASE_S:
        raise InputError(f"{source}: a lease must be at least {_SHORTEST_LEASE_S}s")
    return seconds


def tell_function() -> str:
    """Return the shell function `tell_lease`, and the variable `LEASE_FIFO`."""
    return script_text(__package__, "lease_fifo.sh")


def lease_script(seconds: float, login_uid: int) -> str:
    """Return the script that stays on the host and counts down."""
    main_part = script_text(__package__, "lease.sh")
    return standalone_script(main_part, tell_function(), reboot_function(), _variables(seconds, login_uid))


def start_script(seconds: float, login_uid: int) -> str:
    """Return a script for root that starts or renews the lease, and lets the login user renew it."""
    return _variables(seconds, login_uid) + tell_function() + script_text(__package__, "lease_start.sh")


async def lease_uid(host: Host) -> int | None:
    """Return the uid of the login that changed the host, or None if no lease is running."""
    script = f'{tell_function()}stat -c %u "$LEASE_FIFO"'
    result = await host.run(script, check=False, label="find who has the lease")
    return None if result.status else int(result.stdout)


async def renew(host: Host, seconds: float) -> bool:
    """Restart the countdown from `seconds`, and return False if no lease is running. This needs no root."""
    script = f"{tell_function()}tell_lease {math.ceil(seconds)}"
    result = await host.run(script, check=False, label="renew the lease")
    return result.status == 0


def _variables(seconds: float, login_uid: int) -> str:
    return shell_variables(LEASE_SECONDS=math.ceil(seconds), LOGIN_UID=login_uid)
