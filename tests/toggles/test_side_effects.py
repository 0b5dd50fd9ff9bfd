"""What the kernel or an update changes because of a toggle is put back too. tests/vm has the same on real kernels."""

import pytest

from labctl.errors import NotRestored
from labctl.hosts.facts.read import CPU
from labctl.model.facts import RECORD
from labctl.toggles.restore.record import UNDO
from labctl.toggles.restore.restore import RESTORED, restore_host
from tests.toggles.machines import BASE, machine, plan
from tests.toggles.stand_in import bls_entry, switcher_for

CPUSETS = "/sys/fs/cgroup/cpuset"
CONTAINER = f"{CPUSETS}/a pod/k8s.slice:cri:$(x)\\x2d/cpuset.cpus"
SIBLINGS = {f"{CPU}/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 2},{cpu % 2 + 2}" for cpu in range(4)}
MOUNT = f"cgroup {CPUSETS} cgroup rw,nosuid,cpuset 0 0"
WITH_CPUSETS = {
    f"{CPUSETS}/cpuset.cpus": "0-3",
    CONTAINER: "1,3",
    f"{CPUSETS}/a pod/cpuset.cpus": "0-3",
    f"{CPUSETS}/unused/cpuset.cpus": "",
    **SIBLINGS,
}
PREFERENCES = {
    f"{CPU}/cpufreq/policy0/energy_performance_preference": "balance_performance",
    f"{CPU}/cpufreq/policy1/energy_performance_preference": "power",
}
KERNEL_CMDLINE = "/etc/kernel/cmdline"


async def test_cpusets_and_energy_preferences_come_back_between_profiles_and_at_the_end(rhel8):
    rhel8.write(WITH_CPUSETS | PREFERENCES)
    rhel8.write({"/proc/mounts": rhel8.redirect(MOUNT)})
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "smt=off governor=performance", "as-is")

    def values():
        return [rhel8.read(path) for path in (CONTAINER, *PREFERENCES)]

    await switcher.apply_profile("smt=off governor=performance")
    assert values() == ["1", "performance", "performance"]
    await switcher.apply_profile("as-is")
    assert values() == ["1,3", "balance_performance", "power"]
    await switcher.apply_profile("smt=off governor=performance")
    assert await restore_host(rhel8, print) == RESTORED
    assert rhel8.tree() == before


async def test_a_cpuset_that_does_not_come_back_is_reported_and_one_from_a_later_boot_is_left_alone(rhel8):
    rhel8.write(WITH_CPUSETS)
    rhel8.write({"/proc/mounts": rhel8.redirect(MOUNT)})
    await (await switcher_for(rhel8, "smt=off")).apply_profile("smt=off")
    rhel8.write({"/stuck": ""})
    with pytest.raises(NotRestored, match=f"cpusets: wanted 0-3 in {CPUSETS}/a pod/cpuset.cpus, found 0-1"):
        await restore_host(rhel8, print)
    rhel8.boot()
    assert await restore_host(rhel8, print) == RESTORED
    assert rhel8.read(CONTAINER) == "1"


@pytest.mark.parametrize(("cpus", "outcome"), [("2-3", "unsupported"), ("1-3", "changes"), ("", "changes")])
def test_smt_stays_on_where_a_cpuset_would_lose_all_its_cpus(cpus, outcome):
    facts = machine()
    facts.files.update({**SIBLINGS, "/dev/cpuset/db/cpus": cpus})
    [toggle] = plan(facts, "smt=off").toggles
    assert (toggle.outcome, "/dev/cpuset/db " in toggle.reason) == (outcome, outcome == "unsupported")


@pytest.mark.parametrize(
    ("found", "supplied"),
    [("/etc/kernel/install.conf", BASE), (KERNEL_CMDLINE, BASE), ("/usr/lib/kernel/cmdline", None)],
)
async def test_kernel_install_finds_the_parameters_as_found_while_the_change_lasts(rhel8, found, supplied):
    rhel8.write({"/etc/kernel/install.conf": "", found: BASE})
    before = rhel8.tree()
    switcher = await switcher_for(rhel8, "pti=off")
    await switcher._write_record()
    assert (rhel8.read(KERNEL_CMDLINE) if rhel8.path(KERNEL_CMDLINE).exists() else None) == supplied
    assert await switcher.restore() == RESTORED
    assert rhel8.tree() == before


async def test_an_entry_with_the_parameters_of_labctl_keeps_the_host_from_counting_as_restored(rhel8):
    rhel8.write({"/etc/kernel/install.conf": ""})
    await (await switcher_for(rhel8, "pti=off")).apply_profile("pti=off")
    entry = "/boot/loader/entries/abc-5.0.conf"
    rhel8.write({entry: bls_entry("5.0").replace("$kernelopts", rhel8.read("/proc/cmdline")), KERNEL_CMDLINE: "edited"})
    with pytest.raises(NotRestored, match=f"copied into {entry}, in place of: {BASE};"):
        await restore_host(rhel8, print)
    assert (await rhel8.run(["sh", UNDO], check=False)).status == 1
    assert rhel8.path(RECORD).exists()
    rhel8.write({entry: bls_entry("5.0")})
    assert await restore_host(rhel8, print) == RESTORED
    assert rhel8.read(KERNEL_CMDLINE) == "edited"
