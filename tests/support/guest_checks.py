"""What the guest's tests share: its state before and after, and a run that lasts until it is let go."""

import time

from labctl.history.store import History
from tests.support.processes import labctl

MELTDOWN = "cat /sys/devices/system/cpu/vulnerabilities/meltdown"
THP = "/sys/kernel/mm/transparent_hugepage/enabled"
IS_RESTORED = "[ -e /var/lib/labctl-change ] || grep -c labctl /proc/cmdline; :"
"""Prints 0 once it is."""

_STATE = f"""
cat /proc/cmdline {THP} /proc/sys/vm/nr_hugepages /sys/kernel/kexec_loaded
grep '' /sys/devices/system/cpu/vulnerabilities/*
find /boot /efi -type f -printf '%p %s %T@\\n' 2>/dev/null | grep -Ev 'grubenv|random-seed' | sort
cat /boot/grub/grubenv; ls / /etc /var/lib; find /etc/systemd/system /run -name 'labctl*' ! -path '/run/systemd/*'
"""
_HELD = """
rounds = 1
[[workloads]]
kind = "command"
warmup = 0
duration = 1
metrics = [{ name = "ops_per_s", pattern = '^total (\\d+)', better = "higher" }]
run = "if [ -e hold ]; then mv hold held; while [ -e held ]; do sleep 1; done; fi; echo total 1"
"""


def state_of(guest):
    """All that labctl must leave as it found it."""
    return guest.sh(_STATE).splitlines()


def start_held(guest, folder, *options):
    """Start an experiment and give its number, once its first run is under way. `let_go` lets that run end."""
    (folder / "held.toml").write_text(_HELD)
    guest.sh("rm -f ~lab/held; touch ~lab/hold")
    number = int(labctl("run", folder / "held.toml", "-H", "guest", "--yes", "--detach", *options).stdout)
    wait_until_held(guest, number)
    return number


def wait_until_held(guest, number):
    with History() as history:
        guest.wait_for("ls ~lab", lambda names: "held" in names or history.experiment(number).status != "running")
        assert history.experiment(number).status == "running", history.experiment(number).hosts[0].error


def let_go(guest):
    guest.sh("rm ~lab/held")


def wait_for_end(number):
    with History() as history:
        while (experiment := history.experiment(number)).status == "running":
            time.sleep(0.5)
    return experiment
