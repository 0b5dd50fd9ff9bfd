"""The main job with real reboots, and changes that can't be made. Its guest is busy about as long as the other."""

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
    what = [tmp_path / "pti.toml", "-H", "guest", "-p", "pti=off"]
    [plan] = json.loads(labctl("plan", *what, "--json").stdout)["hosts"]
    assert (plan["reboots"], plan["profiles"][1]["cmdline"].split()[-1]) == (7, "nopti")

    result = json.loads(labctl("run", *what, "--yes", "--json").stdout)
    print(labctl("report", "last").stdout)
    assert (result["status"], result["hosts"][0]["restored"]) == ("done", True)
    pgbench, copying = [it for it in result["comparisons"] if it["headline"]]
    # pgbench gains about half, which an emulator's noise can swallow. Copying byte by byte gains several times over.
    assert (pgbench["rounds"], copying["relative"] > 1.5) == (3, True)
    assert all(it["cost"] == pytest.approx(1 - 1 / it["relative"], abs=0.002) for it in (pgbench, copying))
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
def test_sudo_that_needs_a_person_is_refused_when_headless(guest, user, message):
    assert message in labctl("apply", f"guest-{user}", "thp=never", "--yes", status=2).stderr
