"""Sysctls, `irq` and custom toggles on the stand-in host. tests/vm has the same on a real kernel."""

import json
from dataclasses import replace

import pytest

from labctl.analysis.exposure import changed_settings
from labctl.errors import HostError, InputError, NotRestored, ProfileFailed
from labctl.experiment.worker.collectors.interrupts import InterruptCollector
from labctl.experiment.worker.host_check import check_extra_settings_unchanged
from labctl.hosts.facts.read import CPU, read_facts
from labctl.model.facts import RECORD
from labctl.operations.apply import apply_toggles, plan_apply
from labctl.reports.consent import apply_consent
from labctl.reports.render.text import as_text
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.plans import SettingCommands
from labctl.toggles.preflight import run_preflight
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore.record import UNDO
from labctl.toggles.restore.restore import RESTORED, restore_host
from labctl.toggles.runtime.interrupts import format_mask, parse_mask
from tests.toggles.machines import profiles
from tests.toggles.stand_in import switcher_for

SWAPPINESS = "/proc/sys/vm/swappiness"
RPS = "/sys/class/net/eth0/queues/rx-0/rps_cpus"
CUSTOM = {"custom.mode": SettingCommands("cat /etc/mode", 'printf "%s\\n" "$LABCTL_VALUE" >/etc/mode', uid=0)}
ALL_THREE = "sysctl.vm.swappiness=1 irq=spread custom.mode=fast"


def add_interrupts(host, first):
    """Give eth0 three interrupts, numbered from `first`, on CPU 3."""
    for queue in range(3):
        folder = f"/proc/irq/{first + queue}"
        host.write({f"{folder}/smp_affinity_list": "3", f"{folder}/eth0-TxRx-{queue}/.handler": ""})


def affinities(host, first=40):
    return [host.read(f"/proc/irq/{number}/smp_affinity_list") for number in range(first, first + 3)]


@pytest.fixture
def host(rhel8):
    rhel8.write(
        {
            SWAPPINESS: "60",
            "/proc/sys/vm/dirty_ratio": "20",
            "/proc/sys/vm/dirty_bytes": "0",
            "/proc/sys/net/core/rps_sock_flow_entries": "0",
            "/proc/sys/net/ipv4/tcp_rmem": "4096\t131072\t6291456",
            "/proc/sys/net/ipv4/ip_local_reserved_ports": "",
            "/proc/sys/net/ipv4/ip_forward": "0",
            "/proc/sys/net/ipv4/conf/eth0/forwarding": "1",
            "/etc/mode": "slow",
            f"{CPU}/online": "0-3",
            "/sys/class/net/eth0/device/vendor": "0x8086",
            RPS: "0",
            "/sys/class/net/lo/queues/rx-0/rps_cpus": "0",
            "/proc/irq/9/smp_affinity_list": "0-3",
        }
    )
    add_interrupts(rhel8, 40)
    return rhel8


async def refusals(host, profile, custom=None):
    facts, wanted = await read_facts(host), profiles(profile)
    preflight = await run_preflight(host, facts, wanted, custom)
    return "\n".join(plan_changes(facts, preflight, wanted, skip_unsupported=False).refusals)


async def test_all_three_are_set_watched_and_restored_without_the_recipe(host):
    before = host.tree()
    switcher = await switcher_for(host, "as-is", ALL_THREE, custom=CUSTOM)
    tuned = await switcher.apply_profile(ALL_THREE)
    assert (affinities(host), host.read(RPS), host.read("/etc/mode")) == (["0", "1", "2"], "f", "fast")
    assert (host.read("/proc/irq/9/smp_affinity_list"), host.read(RPS.replace("eth0", "lo"))) == ("0-3", "0")
    await switcher.check_profile_holds()
    for path, name in [
        (SWAPPINESS, SWAPPINESS),
        ("/etc/mode", "custom.mode"),
        ("/proc/irq/41/smp_affinity_list", "irq"),
    ]:
        value = host.read(path)
        host.write({path: "3"})
        with pytest.raises(ProfileFailed, match=f"{name}.* went from"):
            await switcher.check_profile_holds()
        host.write({path: value})

    as_is = await switcher.apply_profile("as-is")
    assert tuned.protections == as_is.protections
    assert changed_settings(tuned, as_is) == {
        "sysctl.vm.swappiness": ("60", "1"),
        "irq": ("as found", "spread"),
        "custom.mode": ("slow", "fast"),
    }
    await switcher.apply_profile(ALL_THREE)
    assert await restore_host(host, print) == RESTORED
    assert host.tree() == before


async def test_values_stay_text_and_the_undo_script_restores_them(host):
    hostile = """$(touch ran); `touch ran` "a"  'b' [c] \\n * -n""".replace("ran", f"{host.root}/ran")
    host.write({"/etc/mode": hostile.replace(str(host.root), "."), "/proc/sys/vm/text": "[core] *"})
    before = host.tree()
    recipe = host.path("recipe.toml")
    commands = CUSTOM["custom.mode"]
    recipe.write_text(f"[custom.mode]\nread = '{commands.read}'\nwrite = '{commands.write}'")
    value = hostile.replace(str(host.root), "$PATH")
    plan = await plan_apply(host, {"custom.mode": value, "sysctl.vm.text": "$(id) [x]"}, recipe=str(recipe))
    consent = as_text(apply_consent("rhel", plan.changes, plan.preflight))
    assert all(text in consent for text in ("read: cat /etc/mode", f"write: {commands.write}", "as the login user"))
    await apply_toggles(host, plan, print)
    assert (host.read("/etc/mode"), host.read("/proc/sys/vm/text")) == (value, "$(id) [x]")
    assert "as it was found" in await host.output(["sh", UNDO])
    assert host.tree() == before


async def test_sysctls_that_change_others_or_hold_several_numbers_are_set_back(host):
    before = host.tree()
    texts = [
        "sysctl.vm.dirty_bytes=100000 sysctl.net.ipv4.ip_forward=1",
        "sysctl.vm.dirty_ratio=20 'sysctl.net.ipv4.tcp_rmem=1  2 3' sysctl.net.ipv4.ip_local_reserved_ports=80,90",
        "sysctl.vm.dirty_ratio=30",
    ]
    switcher = await switcher_for(host, *texts)
    states = [(await switcher.apply_profile(text)).settings for text in texts]
    pairs = [(state["sysctl.vm.dirty_bytes"], state["sysctl.vm.dirty_ratio"]) for state in states]
    assert pairs == [("100000", "0"), ("0", "20"), ("0", "30")]
    assert [state["sysctl.net.ipv4.tcp_rmem"] for state in states[:2]] == ["4096 131072 6291456", "1 2 3"]
    await switcher.apply_profile(texts[0])
    assert await switcher.restore() == RESTORED
    assert host.tree() == before


async def test_a_value_that_is_rounded_or_ignored_fails_the_profile(host):
    custom = {"custom.mode": replace(CUSTOM["custom.mode"], write="echo not today >&2")}
    profile = "sysctl.net.core.rps_sock_flow_entries=1000 custom.mode=fast"
    switcher = await switcher_for(host, profile, custom=custom)
    with pytest.raises(
        ProfileFailed, match=r"wanted 1000 in .*, found 1024; custom.mode: wanted fast, found slow; not today"
    ):
        await switcher.apply_profile(profile)


async def test_a_custom_toggle_that_is_not_set_back_keeps_the_record_for_every_release(host):
    custom = {"custom.mode": replace(CUSTOM["custom.mode"], write="echo fast >/etc/mode")}
    await (await switcher_for(host, "custom.mode=fast", custom=custom)).apply_profile("custom.mode=fast")
    with pytest.raises(NotRestored, match=r"custom\.mode: wanted slow, found fast"):
        await restore_host(host, print)
    # Without `knobs`, the first release leaves the verdict to this step.
    assert "knobs" not in json.loads(host.read(RECORD))
    assert (await host.run(["sh", UNDO, "finish"], check=False)).status == 1
    assert host.path(RECORD).exists()


async def test_irqbalance_is_stopped_and_an_interrupt_that_cannot_move_is_counted(host):
    host.write({"/proc/irq/41/managed": ""})
    host.path("/run/irqbalance").touch()
    before = host.tree()
    switcher = await switcher_for(host, "as-is", "irq=one")
    assert (await switcher.apply_profile("irq=one")).settings["irq"] == "one, but 1 of 3 interrupts can't be moved"
    assert (affinities(host), host.read(RPS), host.path("/run/irqbalance").exists()) == (["0", "3", "0"], "1", False)

    await switcher.apply_profile("as-is")
    assert host.path("/run/irqbalance").exists()
    host.write({"/proc/irq/40/smp_affinity_list": "2"})
    await switcher.check_profile_holds()
    assert await switcher.restore() == RESTORED
    assert host.tree() == before


async def test_they_are_set_again_after_each_boot_even_if_the_interrupts_have_other_numbers(host):
    def boot():
        host.boot()
        host.write({SWAPPINESS: "30", RPS: "0", "/etc/mode": "default"})
        for folder in host.path("/proc/irq").glob("4?"):
            folder.rename(folder.with_name(f"5{folder.name[1]}"))
        add_interrupts(host, 50)

    host.before_boot = [boot, boot]
    profile = f"pti=off {ALL_THREE}"
    switcher = await switcher_for(host, profile, custom=CUSTOM)
    await switcher.apply_profile(profile)
    assert (affinities(host, 50), host.read(SWAPPINESS), host.read("/etc/mode")) == (["0", "1", "2"], "1", "fast")
    assert await switcher.restore() == RESTORED
    assert (affinities(host, 50), host.read(SWAPPINESS), host.read("/etc/mode")) == (["3"] * 3, "60", "slow")


async def test_what_a_host_cannot_take_is_refused_in_the_plan(host):
    host.write({"/proc/sys/vm/fixed": "1", "/proc/sys/vm/trigger": "0"})
    host.path("/proc/sys/vm/fixed").chmod(0o444)
    host.path("/proc/sys/vm/trigger").chmod(0o200)
    reads = {"empty": "true", "failing": "echo gone >&2; exit 3", "lines": "seq 2", "list": "echo '[none] kyber'"}
    custom = {f"custom.{name}": SettingCommands(read, "true", uid=None) for name, read in reads.items()}
    reasons = {
        "sysctl.vm.swapiness=1": "the kernel has no /proc/sys/vm/swapiness",
        "sysctl.net.ipv4=1": "/proc/sys/net/ipv4 is a folder",
        "sysctl.vm.fixed=2": "/proc/sys/vm/fixed is read-only",
        "sysctl.vm.trigger=1": "/proc/sys/vm/trigger shows no value",
        "sysctl.vm.swappiness=low": "it takes numbers",
        "sysctl.net.ipv4.tcp_rmem=4096": "it takes numbers",
        "sysctl.vm.dirty_bytes=100000": "the kernel uses either it or sysctl.vm.dirty_ratio",
        "sysctl.vm.dirty_ratio=5": "the kernel uses either",
        "custom.empty=1": "its read command printed nothing",
        "custom.failing=1": "its read command failed with status 3: gone",
        "custom.lines=1": "its read command printed several lines",
        "custom.list=kyber": "its read command printed a list of choices",
    }
    lines = (await refusals(host, " ".join(reasons), custom)).splitlines()
    for line, (toggle, reason) in zip(lines, reasons.items(), strict=True):
        assert line.startswith(toggle)
        assert f"is unsupported: {reason}" in line
    with pytest.raises(InputError, match="name that recipe with --recipe"):
        await plan_apply(host, {"custom.mode": "fast"})


async def test_a_stored_preflight_has_the_settings_and_a_resume_notices_a_change(host):
    facts, wanted = await read_facts(host), profiles(ALL_THREE)
    found = await run_preflight(host, facts, wanted, CUSTOM)
    assert Preflight.from_json(json.loads(json.dumps(found.to_json()))) == found
    check_extra_settings_unchanged("rhel", found, found)
    host.write({SWAPPINESS: "10"})
    with pytest.raises(HostError, match=r"has changed since the experiment began: sysctl\.vm\.swappiness"):
        check_extra_settings_unchanged("rhel", found, await run_preflight(host, facts, wanted, CUSTOM))


async def test_a_run_counts_the_network_interrupts_of_each_cpu(host):
    def write_counts(uptime, first, second):
        rows = f"  CPU0 CPU2\n 9: {first} 7 acpi\n 40: {first} 5 PCI-MSI 2-edge eth0\n 41: 0 {second} eth0\nERR: 0"
        host.write({"/proc/uptime": f"{uptime} 0", "/proc/interrupts": rows})

    collector = InterruptCollector(host, "one")
    write_counts(10, 0, 2**32 - 200)
    await collector.begin_measurement(None)
    write_counts(12, 1200, 200)
    await collector.end_measurement()
    assert {name: metric.value for name, metric in collector.metrics(None).items()} == {
        "network_interrupts_cpu0_per_s": 600,
        "network_interrupts_cpu2_per_s": 200,
        "network_interrupts_busiest_cpu_percent": 75,
    }
    assert "no CPU took more than 75%" in collector.warnings({})[0]


def test_a_mask_has_a_comma_after_every_32_cpus():
    assert (format_mask([0, 33, 64]), parse_mask("01,00000002,00000001")) == ("1,00000002,00000001", {0, 33, 64})
