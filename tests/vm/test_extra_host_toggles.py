"""Sysctls, `irq` and custom toggles on a real kernel with two CPUs. The guest is never rebooted."""

import json

import pytest

from tests.support.experiments import kill_worker, runs_of
from tests.support.guest_checks import IS_RESTORED, wait_until_held
from tests.support.guest_machines import SIBLING_THREADS
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]

MACHINE = SIBLING_THREADS
RECIPE = r"""
rounds = 1
[[workloads]]
kind = "command"
warmup = 0
duration = 1
metrics = [{ name = "ops_per_s", pattern = '^total (\d+)', better = "higher" }]
run = "if [ -e hold ]; then mv hold held; while [ -e held ]; do sleep 1; done; fi; echo total 1"

[custom.mtu]
read = "cat /sys/class/net/eth0/mtu"
write = 'ip link set eth0 mtu "$LABCTL_VALUE"'
root = true

[custom.note]
read = "cat note"
write = 'rm note; printf "%s\n" "$LABCTL_VALUE" >note'

[profiles.tuned]
irq = "spread"
sysctl.vm.dirty_bytes = 50000000
sysctl."net.ipv4.tcp_rmem" = "4096 65536 1048576"
custom.mtu = 1400
custom.note = "$(reboot); 'a'"
"""
AFFINITIES = "cat /proc/irq/*/virtio1-*/../smp_affinity_list"
SETTINGS = """
cd /proc/sys; cat vm/dirty_bytes vm/dirty_ratio net/ipv4/tcp_rmem net/core/rps_sock_flow_entries
cd /sys/class/net/eth0; cat mtu queues/rx-0/rps_cpus
cat ~lab/note; stat -c %U ~lab/note; systemctl is-active irqbalance; :
"""
# The guest's disk has no irqbalance, so a unit with its name stands in for it.
SET_UP = """
printf '[Service]\\nExecStart=sleep infinity\\n' >/run/systemd/system/irqbalance.service
systemctl start irqbalance
echo 'as "found"' >~lab/note; chown lab ~lab/note; touch ~lab/hold
"""


def test_the_lease_restores_all_three_after_the_worker_is_killed_and_the_experiment_resumes(guest, tmp_path):
    guest.sh(SET_UP)
    as_found = guest.sh(SETTINGS + AFFINITIES)
    (tmp_path / "tuned.toml").write_text(RECIPE)
    started = labctl("run", tmp_path / "tuned.toml", "-H", "guest", "--yes", "--detach")
    assert 'write: ip link set eth0 mtu "$LABCTL_VALUE"' in started.stderr
    experiment_id = int(started.stdout)
    wait_until_held(guest, experiment_id)
    tuned = ["50000000", "0", "4096\t65536\t1048576", "0", "1400", "3", "$(reboot); 'a'", "lab", "inactive"]
    assert guest.sh(SETTINGS + AFFINITIES).splitlines() == [*tuned, "0", "1", "0"]

    assert kill_worker(experiment_id)
    guest.sh("echo 1 >/run/labctl-lease")
    guest.wait_for(IS_RESTORED, lambda output: output == "0")
    assert guest.sh(SETTINGS + AFFINITIES) == as_found

    result = json.loads(labctl("resume", experiment_id, "--yes", "--json").stdout)
    assert (result["status"], result["hosts"][0]["restored"]) == ("done", True)
    run = runs_of(experiment_id)[-1]
    assert {"irq": "spread", "custom.mtu": "1400", "sysctl.vm.dirty_ratio": "0"}.items() <= run.state.settings.items()
    assert {"network_interrupts_cpu0_per_s", "network_interrupts_cpu1_per_s"} <= set(run.metrics)

    rounded = labctl("apply", "guest", "irq=one", "sysctl.net.core.rps_sock_flow_entries=1000", "--yes", status=1)
    assert "wanted 1000 in /proc/sys/net/core/rps_sock_flow_entries, found 1024\n" in rounded.stderr
    assert guest.sh(SETTINGS + AFFINITIES) == as_found
