"""What takes too many boots for every build, on GRUB with 6.12 as the default kernel and 6.1 beside it."""

import json

import pytest

from tests.support.experiments import runs_of
from tests.support.guest_checks import let_go, start_held, wait_for_end
from tests.support.processes import labctl, wait_until

pytestmark = [pytest.mark.vm_extra, pytest.mark.timeout(3000)]
GUEST = {"extras": True}


def test_each_mitigation_goes_off_by_itself(guest, tmp_path):
    number = start_held(guest, tmp_path, "--each", "--rounds", "1")
    let_go(guest)
    experiment = wait_for_end(number)
    assert experiment.status == "done", experiment.hosts[0].error
    states = {run.profile: run.state for run in runs_of(number)}
    as_is = states.pop("as-is")
    assert {"all-off", "no-pti", "no-spectre_v1", "no-spectre_v2", "no-mds"} <= {*states}
    assert [name for name, state in states.items() if not state.only_removes_from(as_is)] == []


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


def test_a_stop_in_mid_reboot_restores(guest, tmp_path):
    boots = guest.resets
    number = int(labctl("run", "syscall", "-H", "guest", "-p", "pti=off", "--yes", "--detach").stdout)
    wait_until(lambda: guest.resets > boots, 900)
    labctl("stop", number)
    experiment = wait_for_end(number)
    assert (experiment.status, experiment.hosts[0].restored) == ("stopped", True)
