"""Tests that need too many boots for CI. The guest has GRUB, with 6.12 as the default kernel and 6.1 beside it."""

import json

import pytest

from labctl.analysis.exposure import changed_settings, removes_protections
from tests.support.experiments import runs_of
from tests.support.guest_checks import release_run, start_held_experiment, wait_for_end
from tests.support.guest_machines import TWO_KERNELS
from tests.support.processes import labctl, wait_until

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
MACHINE = TWO_KERNELS


def test_each_mitigation_can_be_turned_off_alone(guest, tmp_path):
    experiment_id = start_held_experiment(guest, tmp_path, "--each", "--rounds", "1")
    release_run(guest)
    experiment = wait_for_end(experiment_id)
    assert experiment.status == "done", experiment.hosts[0].error
    states = {run.profile: run.state for run in runs_of(experiment_id)}
    as_is = states.pop("as-is")
    assert {"all-off", "no-pti", "no-spectre_v1", "no-spectre_v2", "no-mds"} <= {*states}
    for name, state in states.items():
        assert (removes_protections(state, as_is), changed_settings(state, as_is)) == (True, {}), name


def test_all_off_but_one_on_the_other_kernel(guest):
    labctl("apply", "guest", "all-off", "pti=on", "kernel=6.1", "--yes")
    [host] = json.loads(labctl("inspect", "guest", "--json", status=None).stdout)["hosts"]
    states = [host["vulnerabilities"][name]["state"] for name in ("meltdown", "spectre_v2")]
    assert (host["kernel"][:6], states) == ("6.1.0-", ["mitigated", "vulnerable"])
    assert labctl("restore", "guest", "--yes").stdout == "guest: restored\n"


def test_the_lease_rescues_a_boot_without_a_network(guest, monkeypatch):
    monkeypatch.setenv("LABCTL_LEASE", "90s")
    failed = labctl("apply", "guest", "pti=off", "cmdline=systemd.mask=network.service", "--yes", status=1)
    assert "had no network" in failed.stderr


def test_stopping_during_a_reboot_restores_the_host(guest, tmp_path):
    boots = guest.resets
    experiment_id = int(labctl("run", "syscall", "-H", "guest", "-p", "pti=off", "--yes", "--detach").stdout)
    wait_until(lambda: guest.resets > boots, 900)
    labctl("stop", experiment_id)
    experiment = wait_for_end(experiment_id)
    assert (experiment.status, experiment.hosts[0].restored) == ("stopped", True)
