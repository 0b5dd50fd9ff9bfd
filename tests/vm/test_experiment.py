"""A whole experiment with real reboots, and changes that must fail. This file takes about as long as test_recovery."""

import json

import pytest

from labctl.history.store import History
from tests.support.experiments import runs_of
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm, pytest.mark.timeout(3000)]

RECIPE = """
rounds = 3
[[workloads]]
kind = "pgbench"
mode = "read"
scale = 1
clients = 1
protocol = "prepared"
warmup = "2s"
duration = "5s"
drop_caches = true

[[workloads]]
kind = "command"
name = "copying"
duration = "1s"
run = "dd if=/dev/zero of=/dev/null bs=1 count=30000"
"""


def test_the_guest_is_faster_without_pti_and_nothing_is_left(guest, tmp_path):
    (tmp_path / "pti.toml").write_text(RECIPE)
    arguments = [tmp_path / "pti.toml", "-H", "guest", "-p", "pti=off"]
    [plan] = json.loads(labctl("plan", *arguments, "--json").stdout)["hosts"]
    assert (plan["reboots"], plan["profiles"][1]["cmdline"].split()[-1]) == (7, "nopti")

    result = json.loads(labctl("run", *arguments, "--yes", "--json").stdout)
    print(labctl("report", "last").stdout)
    assert (result["status"], result["hosts"][0]["restored"]) == ("done", True)
    pgbench, copying = [comparison for comparison in result["comparisons"] if comparison["headline"]]
    # pgbench gains about half, which an emulator's noise can hide. Copying byte by byte gains several times over.
    assert (pgbench["rounds"], copying["relative"] > 1.5) == (3, True)
    for comparison in (pgbench, copying):
        assert comparison["cost"] == pytest.approx(1 - 1 / comparison["relative"], abs=0.002)
    seen = [(run.profile, run.state.vulnerabilities["meltdown"]) for run in runs_of(1) if run.status == "ok"]
    assert sorted(seen) == [("as-is", "Mitigation: PTI")] * 6 + [("pti=off", "Vulnerable")] * 6
    with History() as history:
        assert len(history.reboot_times("guest")) >= 6
    assert guest.resets >= 7

    assert "/data/" in labctl("clean", "guest", "--yes").stdout
    assert guest.sh("find /home /tmp /var/tmp -name '*labctl*'") == ""


def test_a_profile_that_cannot_boot_falls_back(guest):
    failed = labctl("apply", "guest", "cmdline=rdinit=/none root=/dev/none panic=1", "--yes", status=1)
    assert "fell back to its default entry" in failed.stderr
    assert "Kernel panic" in guest.console.read_text(errors="replace")


@pytest.mark.parametrize(("user", "message"), [("asked", "no terminal to ask on"), ("tty-only", "requiretty")])
def test_sudo_that_needs_a_terminal_is_refused_without_one(guest, user, message):
    assert message in labctl("apply", f"guest-{user}", "thp=never", "--yes", status=2).stderr
