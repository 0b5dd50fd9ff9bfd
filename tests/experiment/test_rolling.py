"""`--max-changed` and the drain hooks, with the real worker code in this process and stand-in hosts."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from labctl.errors import Exit, HostError, InputError, NotRestored
from labctl.experiment.plan import inspection
from labctl.experiment.worker import __main__ as worker
from labctl.experiment.worker import runner
from labctl.experiment.worker.change_slots import ChangeSlots
from labctl.history.store import History
from labctl.hosts.login import Login
from labctl.model.experiment import HostRecord
from labctl.operations import experiments
from labctl.operations.outcome import load_outcome
from labctl.operations.request import ExperimentRequest
from labctl.operations.restore import restore
from labctl.recipe.loading import load_recipe
from labctl.reports.consent import experiment_consent
from labctl.reports.render.text import as_text
from tests.support.processes import labctl
from tests.toggles.stand_in import RHEL8, StandIn

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
# Each hook logs the host's setting, and fails while a file such as `fail-drain-db1` exists.
HOOK = 'echo {0} $LABCTL_HOST $(grep -o "\\[.*]" "$LABCTL_HOST{thp}") >>log; test ! -e "fail-{0}-$LABCTL_HOST"'
RECIPE = f"""
rounds = 1
[hooks]
drain = '{HOOK.format("drain", thp=THP)}'
undrain = '{HOOK.format("undrain", thp=THP)}'
[[workloads]]
kind = "command"
warmup = 0
run = "true"
[profiles.small-pages]
thp = "never"
"""


@pytest.fixture
async def fleet(fresh_host_dir, monkeypatch):
    """Two stand-in hosts, and `start`, which runs an experiment on them to its end."""
    folder, hosts, locks, consents = fresh_host_dir.parent, {}, [], []
    for name in ("db1", "db2"):
        hosts[name] = StandIn(folder / name, RHEL8)
        hosts[name].name = name
        hosts[name].write({"/proc/uptime": "1.0 1.0", "/etc/machine-id": name.encode().hex().zfill(32)})
    (folder / "recipe.toml").write_text(RECIPE)
    for module in (inspection, runner):
        monkeypatch.setattr(module, "Host", lambda name, *_: hosts[name])
    monkeypatch.setattr(experiments, "spawn_worker", lambda path, id, lock, login: locks.append(os.dup(lock.fileno())))

    async def confirm(plan):
        consents.append(as_text(experiment_consent(plan), 1000))
        return True

    async def start(*, resume=False, max_changed=1):
        with History() as history:
            if resume:
                started = await experiments.resume_experiment(1, Login(), history, confirm)
            else:
                request = ExperimentRequest(str(folder / "recipe.toml"), tuple(hosts), max_changed=max_changed)
                started = await experiments.run_experiment(request, Login(), history, confirm)
            await worker.run_experiment(history, started.id, Login(), locks[-1])
            os.close(locks.pop())
            return load_outcome(history, started.id)

    def log():
        return (folder / "log").read_text().splitlines()

    yield SimpleNamespace(folder=folder, hosts=hosts, start=start, log=log, consents=consents)
    for host in hosts.values():
        host.stop_lease()


def calls(*lines):
    """Return the log of hooks that each found the host unchanged."""
    return [f"{line} [always]" for line in lines]


async def test_hosts_take_turns_and_are_drained_for_as_long_as_they_are_changed(fleet):
    assert (await fleet.start()).exit_status == Exit.DONE
    assert fleet.log() == calls("drain db1", "undrain db1", "drain db2", "undrain db2")
    assert all("enabled=never" in host.read("writes") for host in fleet.hosts.values())
    assert all(text in fleet.consents[0] for text in ("echo drain", "echo undrain", "At most 1 host"))


async def test_host_whose_drain_fails_is_left_alone_and_the_next_goes_on(fleet):
    (fleet.folder / "fail-drain-db1").touch()
    outcome = await fleet.start()
    assert (outcome.exit_status, outcome.unrestored_notices) == (Exit.FAILED, [])
    assert "the drain hook failed (1)" in outcome.errors[0]
    assert fleet.log() == calls("drain db1", "drain db2", "undrain db2")
    assert not fleet.hosts["db1"].path("writes").exists()


async def test_host_that_stays_drained_keeps_its_slot_until_restore_undrains_it(fleet):
    (fleet.folder / "fail-undrain-db1").touch()
    outcome = await fleet.start()
    assert outcome.exit_status == Exit.NOT_RESTORED
    assert outcome.unrestored_notices == ["db1 is STILL DRAINED; run `labctl restore db1`"]
    assert "db2 was left alone" in outcome.errors[1]
    assert "STILL DRAINED" in labctl("history").stdout

    async def confirm(plan):
        return "echo undrain" in plan.undrain_commands[0]

    async with fleet.hosts["db1"] as db1:
        with pytest.raises(NotRestored, match="STILL DRAINED"):
            await restore(db1, confirm, print)
        (fleet.folder / "fail-undrain-db1").unlink()
        assert (await restore(db1, confirm, print)).outcome == "nothing to restore; undrained"
    assert fleet.log() == calls("drain db1", *["undrain db1"] * 3)
    assert "DRAINED" not in labctl("history").stdout


async def test_unrestored_host_is_undrained_only_once_resume_has_restored_it(fleet):
    db1 = fleet.hosts["db1"]
    (fleet.folder / "recipe.toml").write_text(RECIPE.replace('run = "true"', f'run = "touch {db1.root}/stuck"'))
    outcome = await fleet.start()
    assert outcome.unrestored_notices == ["db1 is NOT restored and STILL DRAINED; run `labctl restore db1`"]
    assert fleet.log() == calls("drain db1")
    db1.path("stuck").unlink()
    assert (await fleet.start(resume=True)).exit_status == Exit.DONE
    assert fleet.log() == calls("drain db1", "undrain db1", "drain db2", "undrain db2")


async def test_slots_go_to_hosts_in_order_and_never_exceed_the_limit():
    slots, changed, most_changed = ChangeSlots(2, [HostRecord("e", (), restored=False)]), [], []

    async def turn(host):
        await slots.acquire(host)
        changed.append(host)
        most_changed.append((host, len(changed)))
        await asyncio.sleep(0.01)
        changed.remove(host)
        await slots.release(host, back_in_service=True)

    await asyncio.gather(*map(turn, "abcde"))
    assert [host for host, _ in most_changed] == list("aebcd")
    assert max(count for _, count in most_changed) == 2


async def test_waiting_hosts_fail_once_every_slot_is_stuck():
    slots = ChangeSlots(1)
    await slots.acquire("a")
    waiting = asyncio.gather(slots.acquire("b"), slots.acquire("c"), return_exceptions=True)
    await slots.release("a", back_in_service=False)
    assert [type(error) for error in await waiting] == [HostError, HostError]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("hooks.drain=lb remove", "hooks.undrain: missing"),
        ("hooks.drian=x", "did you mean"),
        ("max_changed=0", "greater than or equal to 1"),
    ],
)
def test_bad_keys_are_refused(setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe("quick", settings=[setting])


def test_hooks_of_a_built_in_recipe_run_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hooks = load_recipe("quick", settings=["hooks.drain=./drain.sh", "hooks.undrain=true"]).hooks
    assert (hooks.drain, hooks.undrain, hooks.folder) == ("./drain.sh", "true", str(tmp_path))
