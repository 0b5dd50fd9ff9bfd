"""Turning SMT off for real. The guest has one core with two threads, and Linux 6.1, which has cgroup v1's cpusets."""

import pytest

from tests.support.guest_machines import SIBLING_THREADS
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
MACHINE = SIBLING_THREADS

SMT = "/sys/devices/system/cpu/smt"
MAKE_CPUSETS = """
set -e; mkdir /run/sets; mount -t cgroup -o cpuset none /run/sets; cd /run/sets
for set in pod pod/a:container; do mkdir $set; echo 0-1 >$set/cpuset.cpus; echo 0 >$set/cpuset.mems; done
sleep 3000 </dev/null >/dev/null 2>&1 &
echo $! >pod/a:container/tasks
"""
# The two cpusets, and the CPUs of the process in the inner one.
CPUS = """cd /run/sets/pod; cat cpuset.cpus */cpuset.cpus
awk '/^Cpus_allowed_list/ { print $2 }' /proc/$(cat */tasks)/status"""


def test_cpusets_get_their_cpus_back(guest):
    guest.sh(MAKE_CPUSETS)
    labctl("apply", "guest-root", "smt=off", "--yes")
    assert guest.sh(f"cat {SMT}/active; nproc; {CPUS}").split() == ["0", "1", "0", "0", "0"]
    # The kernel alone does not give them back.
    assert guest.sh(f"echo on >{SMT}/control; sleep 2; {CPUS}; echo off >{SMT}/control").split() == ["0"] * 3
    assert labctl("restore", "guest-root", "--yes").stdout == "guest-root: restored\n"
    assert guest.sh(f"cat {SMT}/active; {CPUS}").split() == ["1", "0-1", "0-1", "0-1"]

    guest.sh("cd /run/sets; mkdir second-thread; echo 1 >second-thread/cpuset.cpus")
    refused = labctl("apply", "guest-root", "smt=off", "--yes", status=None)
    assert "would leave the cpuset /run/sets/second-thread without a CPU" in refused.stderr
