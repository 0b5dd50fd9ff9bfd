"""The countdown on a changed host, which undoes the change when labctl stops renewing it."""

import math

from labctl.errors import InputError
from labctl.hosts.facts.read import RECORD
from labctl.hosts.host import Host
from labctl.toggles.boot.cmdline import MARKER
from labctl.toggles.restore.record import UNDO
from labctl.units import duration_setting

SERVICE = "labctl-lease.service"
UNIT_FILE = f"/etc/systemd/system/{SERVICE}"
# It starts before /var is mounted.
SCRIPT_FILE = "/etc/labctl-lease.sh"
# reboot.target rather than `reboot`, which some systems turn into a kexec or a restart of user space alone.
START_TARGET = "systemctl --no-block --job-mode=replace-irreversibly start"
NO_KEXEC = "/no-kexec-reboot"
# Debian's kexec-tools turns even that into a kexec with the same words, unless it finds this file.
COLD_REBOOT = f"""if grep -qs '^LOAD_KEXEC=.*true' /etc/default/kexec /etc/default/kexec.d/*; then
  echo labctl >{NO_KEXEC}
fi
{START_TARGET} reboot.target"""

FIND_FIFO = "fifo=/run/labctl-lease; [ -d /run ] || fifo=/var$fifo"
TELL = """tell() { [ -p $fifo ] && timeout 20 sh -c 'echo "$1" >"$0"' $fifo "$1"; }"""

# It is never enabled: a one-shot command line asks for it, so that a normal boot knows nothing of it.
UNIT = f"""[Unit]
Description=labctl's lease: undoes its changes unless renewed
DefaultDependencies=no
IgnoreOnIsolate=yes
Conflicts=shutdown.target
Before=shutdown.target

[Service]
ExecStart=/bin/sh {SCRIPT_FILE}
"""
_SHORTEST_S = 10


def lease_seconds() -> float:
    """How long a host waits to hear from labctl."""
    return check_lease(duration_setting("LABCTL_LEASE", "30m"), "LABCTL_LEASE")


def check_lease(seconds: float, source: str) -> float:
    if seconds < _SHORTEST_S:
        raise InputError(f"{source}: a lease must be at least {_SHORTEST_S}s")
    return seconds


def lease_script(seconds: float, uid: int) -> str:
    """Each line on the FIFO is the number of seconds to wait for the next. The time of day plays no part."""
    return f"""# labctl's lease. It goes with the record in {RECORD}.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
{FIND_FIFO}
usual={math.ceil(seconds)}; left=$usual
rm -f $fifo; mkfifo -m 600 $fifo && chown {uid} $fifo && exec 3<>$fifo
while :; do
  {{ text=$(sed "s/^\\"expires\\": .*/\\"expires\\": $(($(date +%s) + left)),/" {RECORD}) &&
    printf '%s\\n' "$text" | dd of={RECORD}.next conv=fsync && mv {RECORD}.next {RECORD}; }} 2>/dev/null
  word=$(timeout $left sh -c 'read -r word || exit 124; echo "$word"' <&3); [ $? = 124 ] && break
  case $word in stop) rm -f $fifo; exit ;; '' | 0* | *[!0-9]* | ??????????*) left=$usual ;; *) left=$word ;; esac
done
rm -f $fifo
echo "labctl: the lease has run out"
[ -f {UNDO} ] && exec sh {UNDO}
grep -qF {MARKER} /proc/cmdline || exit
{COLD_REBOOT}
"""


def ensure_running(seconds: float, uid: int) -> str:
    """A script for root, after which the lease runs, has just been renewed, and can be renewed by the login."""
    return f"""{FIND_FIFO}
{TELL}
if ! tell {math.ceil(seconds)}; then
  rm -f $fifo
  if [ -d /run/systemd/system ]; then systemctl restart {SERVICE}
  else setsid sh {SCRIPT_FILE} </dev/null >/dev/null 2>&1 &
  fi
  tries=0; until [ -p $fifo ] || [ $((tries += 1)) -gt 300 ]; do sleep 0.2; done
  tell {math.ceil(seconds)} || {{ echo "the lease did not start" >&2; exit 1; }}
fi
chown {uid} $fifo"""


async def renew(host: Host, seconds: float) -> bool:
    """Needs no root. False if no lease is running."""
    script = f"{FIND_FIFO}\n{TELL}\ntell {math.ceil(seconds)}"
    return (await host.run(script, check=False, label="renew the lease")).status == 0
