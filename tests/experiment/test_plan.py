from dataclasses import replace

import pytest

from labctl.errors import Exit, HostError, LabError, Unreachable
from labctl.experiment.plan.build import make_plan
from labctl.experiment.plan.inspection import HostInspection
from labctl.hosts.facts.read import VULNERABILITIES, parse_facts
from labctl.recipe.loading import load_recipe
from labctl.reports.consent import experiment_consent
from labctl.reports.plan import plan_blocks
from labctl.reports.render.text import as_text
from labctl.servers.storage import Storage

DB1 = HostInspection(
    "db1",
    parse_facts(
        {
            "/proc/cpuinfo": "processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: lm pti pcid\n",
            "/proc/meminfo": "MemTotal: 8000000 kB",
            "/proc/cmdline": "root=/dev/sda1 ro",
            "/proc/sys/kernel/osrelease": "6.1.0-9-amd64",
            VULNERABILITIES + "meltdown": "Mitigation: PTI",
        }
    ),
    reboot_s=100,
)


def plan(*inspections, profiles=("pti=off",), **options):
    return make_plan(load_recipe("pgbench-read", profiles=profiles, rounds=6), inspections or [DB1], **options)


def plan_text(planned):
    return as_text(plan_blocks(planned), 1000)


def status(refused):
    with pytest.raises(LabError) as caught:
        refused.require_runnable()
    return caught.value.exit_status


def test_every_profile_is_rebooted_into_and_one_more_boot_restores():
    planned = plan()
    (host,) = planned.to_json()["hosts"]
    assert (planned.runnable, planned.needs_consent, host["reboots"]) == (True, True, 13)
    assert planned.estimate_s - plan(replace(DB1, reboot_s=40)).estimate_s == pytest.approx(13 * 60)
    assert "exposes the host to: meltdown" in plan_text(planned)
    assert "db1" in as_text(experiment_consent(planned), 1000)
    assert any("must stay awake" in text for text in planned.warnings)


def test_measuring_noise_needs_neither_reboot_nor_consent():
    planned = plan(profiles=("as-is", "as-is"))
    assert (planned.hosts[0].reboots, planned.needs_consent) == (0, False)
    assert "measures noise" in plan_text(planned)


def test_budget_takes_the_most_pairs_of_rounds_that_fit():
    planned = plan(budget_s=36_000)
    (host,) = planned.hosts
    assert planned.recipe.rounds % 2 == 0
    assert planned.estimate_s <= 36_000 < replace(host, rounds=host.rounds + 2).estimate_s
    assert status(plan(budget_s=10)) == Exit.BAD_INPUT


def test_past_noise_says_what_the_rounds_can_resolve():
    planned = plan(replace(DB1, noise={"pgbench": 0.03}))
    assert max(planned.hosts[0].resolvable.values()) == pytest.approx(0.032, abs=0.0005)
    assert "can resolve about 3.2%" in plan_text(planned)


@pytest.mark.parametrize(("recipe", "named"), [("pgbench-read", True), ("kv", False)])
def test_the_disk_is_named_only_where_data_goes_on_it(recipe, named):
    planned = make_plan(load_recipe(recipe), [replace(DB1, storage=Storage("/data", "sda", 10**12))])
    assert ("in /data, on sda" in plan_text(planned)) is named


def test_data_that_does_not_fit_is_refused():
    planned = plan(replace(DB1, storage=Storage("/data", "sda", 1000)))
    assert status(planned) == Exit.BAD_INPUT
    assert "/data has 1000 B free" in str(planned.refusals[0])


def test_a_refusal_for_lack_of_wal_space_names_max_wal_size():
    small_disk = [replace(DB1, storage=Storage("/data", "sda", 2 * 1024**3))]

    def refusals(wal):
        settings = ["scale=1", f"server.settings.max_wal_size={wal}"]
        return make_plan(load_recipe("pgbench-write", settings=settings), small_disk).refusals

    assert "server.settings.max_wal_size" in str(refusals("16GB")[0])
    assert not refusals("128MB")


@pytest.mark.parametrize(
    ("parameters", "memory"),
    [
        ("mem=2G", 2 << 30),
        ("mem=1024m mem=4G", 1 << 30),
        ("mem=0x40000000", 1 << 30),
        ("mem=64G", 8000000 << 10),
        ("mem=nopentium mem=0 memmap=1G", 8000000 << 10),
    ],
)
def test_sizes_go_by_the_least_memory_that_a_profile_leaves(parameters, memory):
    recipe = load_recipe("pgbench-read", profiles=[f"cmdline='{parameters}'"], settings=["size=disk"])
    datasets = {needed.dataset for needed in make_plan(recipe, [DB1]).hosts[0].requirements.values()}
    assert datasets == {f"postgresql default pgbench_{2 * memory // (15 << 20)}"}


def test_cost_finds_the_mitigations_of_a_host_that_was_booted_without_them():
    files = {**DB1.facts.files, "/proc/cmdline": "ro mitigations=off", VULNERABILITIES + "meltdown": "Vulnerable"}
    facts = parse_facts({**files, "/proc/cpuinfo": "processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: lm pcid\n"})
    profiles = make_plan(load_recipe("cost"), [replace(DB1, facts=facts)]).hosts[0].changes.profiles
    assert [(profile.name, profile.cmdline, profile.same_as) for profile in profiles] == [
        ("default", "ro", None),
        ("all-off", "ro mitigations=off", None),
    ]


def test_unreachable_or_busy_host_stops_no_other():
    gone, busy = HostInspection("db2", error=Unreachable("db2: no route")), replace(DB1, host="db3", holder="someone")
    planned = plan(DB1, gone, busy)
    assert (
        planned.runnable,
        [host.host for host in planned.hosts],
        [host.host for host in planned.unavailable_hosts],
    ) == (
        True,
        ["db1"],
        ["db2", "db3"],
    )
    assert status(plan(busy)) == Exit.FAILED
    with pytest.raises(HostError, match="no route"):
        plan(gone)
