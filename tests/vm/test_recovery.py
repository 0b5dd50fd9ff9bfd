"""Whatever goes wrong, the guest comes back as it was found: the `guest` fixture checks that after each test."""

import asyncio
import os
import signal

import pytest

from labctl import paths
from labctl.errors import HostError
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from labctl.operations.apply import apply_toggles, plan_apply
from labctl.toggles.preflight import run_preflight
from labctl.toggles.restore.restore import RESTORED, restore_host
from tests.support.experiments import kill_worker, runs_of, worker_pid
from tests.support.guest_checks import (
    IS_RESTORED,
    MELTDOWN,
    THP,
    release_run,
    start_held_experiment,
    wait_for_end,
    wait_until_held,
)
from tests.support.guest_image import SUDO_PASSWORD
from tests.support.processes import labctl

pytestmark = [pytest.mark.vm, pytest.mark.timeout(3000)]


class ScriptedPrompter:
    """Answers password questions from a list, and remembers the questions."""

    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def secret(self, question):
        self.questions.append(question)
        return self.answers.pop(0)


def test_a_sudo_password_is_asked_for_once_and_shows_nowhere(guest):
    prompter, commands = ScriptedPrompter("wrong", SUDO_PASSWORD), []

    async def work():
        async with Host("guest-asked", Login(prompter), commands.append) as host:
            await run_preflight(host, await read_facts(host), None)
            assert prompter.questions == []
            await apply_toggles(host, await plan_apply(host, {"thp": "never", "hugepages": "8MB"}), print)
            assert await host.output(f"cat {THP} /proc/sys/vm/nr_hugepages") == "always madvise [never]\n4"
            everywhere = "cat /proc/[0-9]*/cmdline /var/lib/labctl-change/* /etc/labctl*; journalctl -o cat"
            commands.append(await host.output(everywhere, root=True))
            assert await restore_host(host, print) == RESTORED
        async with Host("guest-plain", Login(ScriptedPrompter(SUDO_PASSWORD, None))) as host:
            with pytest.raises(HostError, match="sudo"):
                await host.require_root()

    asyncio.run(work())
    assert [question.startswith("Wrong") for question in prompter.questions] == [False, True]
    assert "sudo" in "".join(commands)
    assert SUDO_PASSWORD[:9] not in "".join(commands)


def test_a_round_is_repeated_after_a_setting_changes_or_the_host_crashes(guest, tmp_path):
    experiment_id = start_held_experiment(guest, tmp_path, "-p", "thp=never", "-p", "thp=madvise")
    guest.sh(f"echo always >{THP}; touch ~lab/hold")
    release_run(guest)
    wait_until_held(guest, experiment_id)
    guest.sh("sync; (sleep 1; echo b >/proc/sysrq-trigger) </dev/null >/dev/null 2>&1 &")
    assert wait_for_end(experiment_id).status == "done"
    runs = runs_of(experiment_id)
    assert f"{THP} went from" in runs[0].error
    assert [(run.attempt, run.status == "ok") for run in runs] == [(1, False), (2, False), (3, True), (3, True)]
    assert all(run.profile == f"thp={run.state.settings['thp']}" for run in runs)


def test_a_killed_worker_is_resumed_and_a_frozen_one_continues_after_its_lease_ran_out(guest, tmp_path):
    experiment_id = start_held_experiment(guest, tmp_path, "-p", "thp=never", "-p", "thp=madvise")
    assert kill_worker(experiment_id)
    guest.sh("mv ~lab/held ~lab/hold")
    labctl("resume", experiment_id, "--yes", "--detach")
    wait_until_held(guest, experiment_id)
    worker = worker_pid(experiment_id)
    os.kill(worker, signal.SIGSTOP)
    try:
        guest.sh("echo 1 >/run/labctl-lease")
        guest.wait_for(IS_RESTORED, lambda output: output == "0")
        assert "[always]" in guest.sh(f"cat {THP}; rm ~lab/held")
    finally:
        os.kill(worker, signal.SIGCONT)
    assert wait_for_end(experiment_id).status == "done"
    assert [(run.attempt, run.status == "ok") for run in runs_of(experiment_id)] == [
        (1, False),
        (2, False),
        *[(3, True)] * 2,
    ]


def test_a_killed_workers_host_is_restored_from_another_controller(guest, tmp_path, monkeypatch):
    parameters = 'a;reboot $root } x="two  words"'
    profile = f"mitigations=off cmdline='{parameters}'"
    experiment_id = start_held_experiment(guest, tmp_path, "-p", profile, "-p", profile)
    assert 'mitigations=off a;reboot $root } "x=two  words" labctl.boot=' in guest.sh("cat /proc/cmdline")
    assert kill_worker(experiment_id)

    home = paths.home()
    monkeypatch.setenv("LABCTL_HOME", str(tmp_path / "another controller"))
    inspected = labctl("inspect", "guest", status=None)
    assert "guest is not restored" in inspected.stdout + inspected.stderr
    assert "labctl restore guest" in labctl("clean", "guest", "--yes", status=4).stderr
    assert "REBOOT guest" in labctl("restore", "guest", status=2).stderr
    assert labctl("restore", "guest", "--yes").stdout == "guest: restored\n"

    monkeypatch.setenv("LABCTL_HOME", str(home))
    assert labctl("restore", "guest").stdout == "guest: nothing to restore\n"
    assert wait_for_end(experiment_id).hosts[0].restored


def test_a_change_made_through_kexec_is_undone_when_its_lease_runs_out(guest, monkeypatch):
    monkeypatch.setenv("LABCTL_BOOT", "kexec")
    resets = guest.resets
    applied = labctl("apply", "guest", "pti=off", "thp=never", "--for", "10s", "--yes")
    assert "meltdown: Mitigation: PTI → Vulnerable" in applied.stdout
    assert "The lease expires" in applied.stdout
    assert "through kexec" in applied.stderr
    guest.wait_for(IS_RESTORED, lambda output: output == "0")
    assert (guest.sh(MELTDOWN), guest.resets) == ("Mitigation: PTI", resets + 1)
