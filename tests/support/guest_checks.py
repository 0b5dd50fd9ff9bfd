"""Helpers for tests on the guest: reading its state, and an experiment whose run waits until the test releases it."""

import time

from labctl.history.store import History
from tests.support.processes import labctl

MELTDOWN = "cat /sys/devices/system/cpu/vulnerabilities/meltdown"
THP = "/sys/kernel/mm/transparent_hugepage/enabled"
IS_RESTORED = "[ -e /var/lib/labctl-change ] || grep -c labctl /proc/cmdline; :"
"""A script that prints 0 once the guest is restored."""

_STATE = f"""
cat /proc/cmdline {THP} /proc/sys/vm/nr_hugepages /sys/kernel/kexec_loaded
grep '' /sys/devices/system/cpu/vulnerabilities/*
find /boot /efi -type f -printf '%p %s %T@\\n' 2>/dev/null | grep -Ev 'grubenv|random-seed' | sort
cat /boot/grub/grubenv; ls / /etc /var/lib; find /etc/systemd/system /run -name 'labctl*' ! -path '/run/systemd/*'
"""
_HELD_RECIPE = """
rounds = 1
[[workloads]]
kind = "command"
warmup = 0
duration = 1
metrics = [{ name = "ops_per_s", pattern = '^total (\\d+)', better = "higher" }]
run = "if [ -e hold ]; then mv hold held; while [ -e held ]; do sleep 1; done; fi; echo total 1"
"""


def state_of(guest):
    """Return, as lines, everything on the guest that labctl must leave as it found it."""
    return guest.sh(_STATE).splitlines()


def start_held_experiment(guest, folder, *options):
    """Start an experiment, and return its id once its first run is waiting for `release_run`."""
    (folder / "held.toml").write_text(_HELD_RECIPE)
    guest.sh("rm -f ~lab/held; touch ~lab/hold")
    experiment_id = int(labctl("run", folder / "held.toml", "-H", "guest", "--yes", "--detach", *options).stdout)
    wait_until_held(guest, experiment_id)
    return experiment_id


def wait_until_held(guest, experiment_id):
    """Wait until a run of the experiment is waiting for `release_run`."""
    with History() as history:
        guest.wait_for(
            "ls ~lab", lambda names: "held" in names or history.experiment(experiment_id).status != "running"
        )
        assert history.experiment(experiment_id).status == "running", history.experiment(experiment_id).hosts[0].error


def release_run(guest):
    """Let the run that is waiting end."""
    guest.sh("rm ~lab/held")


def wait_for_end(experiment_id):
    """Return the experiment once it is no longer running."""
    with History() as history:
        while (experiment := history.experiment(experiment_id)).status == "running":
            time.sleep(0.5)
    return experiment
