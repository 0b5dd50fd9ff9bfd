"""What holds for every profile of runtime toggles, whatever the host's settings were."""

import random

import pytest

from labctl.hosts.facts.read import CPU, read_facts
from labctl.toggles.preflight import run_preflight
from labctl.toggles.restore.restore import restore_host
from tests.toggles.machines import THP, plan, profiles
from tests.toggles.stand_in import switcher_for

GOVERNORS = ["performance", "powersave", "schedutil"]
VALUES = {
    "smt": ["on", "off"],
    "thp": ["always", "madvise", "never"],
    "hugepages": ["off", "16", "64MB"],
    "governor": GOVERNORS,
    "turbo": ["on", "off"],
    "sysctl.vm.swappiness": ["1", "60"],
    "sysctl.vm.dirty_bytes": ["8192", "65536"],
}


def random_settings(rng):
    """Return the files of a host whose settings an administrator has chosen."""
    smt, thp, dirty_bytes = rng.choice(VALUES["smt"]), rng.choice(VALUES["thp"]), rng.choice(["0", "8192"])
    files = {
        f"{CPU}/smt/control": smt,
        f"{CPU}/smt/active": "1" if smt == "on" else "0",
        f"{CPU}/cpu3/online": rng.choice("01") if smt == "on" else "1",
        f"{CPU}/intel_pstate/no_turbo": rng.choice("01"),
        THP: "always madvise never".replace(thp, f"[{thp}]"),
        "/proc/sys/vm/nr_hugepages": rng.choice(["0", "16", "32"]),
        "/proc/sys/vm/swappiness": rng.choice(["1", "10"]),
        "/proc/sys/vm/dirty_bytes": dirty_bytes,
        "/proc/sys/vm/dirty_ratio": "20" if dirty_bytes == "0" else "0",
    }
    for policy in (f"{CPU}/cpufreq/policy0", f"{CPU}/cpufreq/policy1"):
        files[f"{policy}/scaling_governor"] = governor = rng.choice(GOVERNORS)
        preference = governor if governor == "performance" else rng.choice(["power", "balance_power"])
        files[f"{policy}/energy_performance_preference"] = preference
    return files


def random_profile(rng):
    return " ".join(f"{name}={rng.choice(VALUES[name])}" for name in rng.sample(sorted(VALUES), rng.randint(1, 5)))


@pytest.mark.parametrize("seed", range(5))
async def test_an_applied_profile_needs_no_further_change_and_undoing_gives_the_host_as_found(rhel8, seed):
    rng = random.Random(seed)
    rhel8.write(random_settings(rng))
    before = rhel8.tree()
    texts = list(dict.fromkeys(random_profile(rng) for _ in range(2)))
    switcher = await switcher_for(rhel8, *texts)
    for text in texts:
        await switcher.apply_profile(text)
        facts = await read_facts(rhel8)
        again = plan(facts, text, preflight=await run_preflight(rhel8, facts, profiles(text), None))
        assert {toggle.outcome for toggle in again.toggles} == {"no_effect"}, text
    await restore_host(rhel8, print)
    assert rhel8.tree() == before, texts
