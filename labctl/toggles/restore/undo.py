"""The script that puts a host back without labctl, and the script that leaves it there with the record.

Any release may meet another's undo script, so its verbs stay as they are.
"""

from labctl.hosts.facts.read import RECORD, VULNERABILITIES
from labctl.hosts.shell import quote
from labctl.toggles.boot.cmdline import MARKER
from labctl.toggles.restore import lease
from labctl.toggles.restore.record import FOLDER, UNDO, RestoreRecord
from labctl.toggles.runtime.settings import PUT, put_lines

TAKEN = 75
"""The exit status of `claim_script` where the record is someone else's."""

_FINISH_SERVICE = "labctl-undo.service"
_FINISH_FILE = f"/etc/systemd/system/{_FINISH_SERVICE}"
_FINISH_LINK = f"/etc/systemd/system/multi-user.target.wants/{_FINISH_SERVICE}"
_FINISH_UNIT = f"""[Unit]
Description=labctl: finishes undoing its changes after the reboot
After=tuned.service cpupower.service

[Service]
ExecStart=/bin/sh {UNDO} finish
"""

# unattended-upgrades and PackageKit idle under their own names, so they are known by dpkg's lock instead.
BUSY = r"""busy() {
  names='dpkg|apt|apt-get|yum|dnf|dnf5|dnf-automatic|rpm|zypper|pacman'
  cat /proc/[0-9]*/comm 2>/dev/null | grep -Ex -m 1 "$names" && return
  inode=$(stat -c %i /var/lib/dpkg/lock-frontend 2>/dev/null) || return
  for pid in $(awk -v end=":$inode\$" '$6 ~ end { print $5 }' /proc/locks); do
    ls -l /proc/$pid/fd 2>/dev/null | grep -q dpkg/lock-frontend && cat /proc/$pid/comm && return
  done
  return 1
}"""


def undo_script(record: RestoreRecord, disarm: str) -> str:
    turned = record.settings_to_restore(rebooted=False)
    as_found = "\n".join(f"{VULNERABILITIES}{name}:{text}" for name, text in sorted(record.vulnerabilities.items()))
    return f"""#!/bin/sh
# Undoes what labctl changed on this host, rebooting it if need be. Run it as root, with no argument.
# Its steps can be run singly: disarm, knobs, busy, finish, forget.
export PATH=$PATH:/usr/sbin:/sbin LC_ALL=C
{lease.FIND_FIFO}
{lease.TELL}
{PUT}
{BUSY}
disarm() {{
{disarm or ":"}
}}
knobs() {{
failed=
if [ "$(cat /proc/sys/kernel/random/boot_id)" = {quote(record.boot_id or "")} ]; then
{put_lines(turned) or ":"}
else
{put_lines(record.original_settings) or ":"}
fi
[ -z "$failed" ]
}}
forget() {{
  tell stop
  if grep -qsx labctl {lease.NO_KEXEC}; then rm {lease.NO_KEXEC}; fi
  rm -f $fifo {lease.SCRIPT_FILE} {lease.UNIT_FILE} {_FINISH_FILE} {_FINISH_LINK} && rm -r {FOLDER} && sync
}}
finish() {{
  rm -f {_FINISH_LINK}
  if disarm && knobs && ! grep -qF {MARKER} /proc/cmdline &&
    [ "$(grep -s '' /dev/null {VULNERABILITIES}*)" = {quote(as_found)} ]
  then forget && echo "labctl: this host is as it was found"
  else echo "labctl: undone, but this host is not quite as it was found; check it with labctl restore" >&2; return 1
  fi
}}
case $1 in
  disarm | knobs | busy | finish | forget) "$1"; exit ;;
  ?*) echo "usage: $0 [disarm | knobs | busy | finish | forget]" >&2; exit 2 ;;
esac
# Only once, in case the default entry has come to hold labctl's words.
if grep -qF {MARKER} /proc/cmdline && [ ! -e {FOLDER}/rebooted ]; then
  disarm
  waited=0; while busy && [ $((waited += 10)) -le 1800 ]; do sleep 10; done
  : >{FOLDER}/rebooted
  mkdir -p {_FINISH_LINK.rpartition("/")[0]}; ln -sf {_FINISH_FILE} {_FINISH_LINK}
  echo "labctl: rebooting into the default entry"
{lease.COLD_REBOOT}
else
  finish
fi
"""


def claim_script(record: RestoreRecord, disarm: str, lease_s: float, uid: int) -> str:
    """Leaves the record, the undo script and a running lease, unless the host has someone else's record."""

    def write(path: str, text: str) -> str:
        return f"printf %s {quote(text)} >{path}.new; mv {path}.new {path}"

    owner_line = next(line for line in record.text().splitlines() if line.startswith('"owner"'))
    return f"""set -e; umask 022
if [ -e {RECORD} ] && ! grep -qxF {quote(owner_line)} {RECORD}; then exit {TAKEN}; fi
if [ -e {FOLDER}/rebooted ]; then systemctl stop {_FINISH_SERVICE} || :; rm -f {FOLDER}/rebooted {_FINISH_LINK}; fi
trap '[ -e {RECORD} ] || rm -rf {FOLDER}' EXIT
mkdir -p {FOLDER}
{write(UNDO, undo_script(record, disarm))}
{write(RECORD, record.text())}
{write(lease.SCRIPT_FILE, lease.lease_script(lease_s, uid))}
if [ -d /run/systemd/system ]; then
{write(lease.UNIT_FILE, lease.UNIT)}
{write(_FINISH_FILE, _FINISH_UNIT)}
fi
sync {FOLDER}/* {FOLDER} {lease.SCRIPT_FILE} /etc
{lease.ensure_running(lease_s, uid)}
"""
