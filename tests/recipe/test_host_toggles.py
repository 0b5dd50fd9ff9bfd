"""Sysctls and custom toggles as people write them, and their plan for a copied tree."""

import json

import pytest

from labctl.errors import InputError
from labctl.experiment.plan.host_plan import plan_host
from labctl.experiment.plan.inspection import inspect_sysroot
from labctl.recipe.loading import load_recipe
from labctl.recipe.model import Recipe
from labctl.toggles.plans import SettingCommands
from labctl.toggles.profiles import parse_toggles

WORKLOAD = '[[workloads]]\nkind = "command"\nrun = "true"\n'


def load(tmp_path, text, **options):
    (tmp_path / "tuned.toml").write_text(WORKLOAD + text)
    return load_recipe(str(tmp_path / "tuned.toml"), **options)


def test_a_copied_tree_gives_the_sysctls_that_it_has_and_runs_no_command(tmp_path):
    read = f"touch {tmp_path}/ran"
    text = f"""
    [custom.My-MTU]
    read = "{read}"
    write = "true"
    root = true
    [profiles.tuned]
    irq = "Spread"
    sysctl."net.core.busy_poll" = 50
    sysctl.vm.swappiness = 60
    sysctl.kernel.numa_balancing = false
    custom.my_mtu = 1500
    """
    recipe = load(tmp_path, text, settings=["profiles.tuned.custom.my-mtu=9000"])
    assert recipe.custom == {"custom.my_mtu": SettingCommands(read, "true", uid=0)}
    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe

    for path, value in {"vm/swappiness": "60", "kernel/numa_balancing": "1"}.items():
        (tmp_path / "proc/sys" / path).parent.mkdir(parents=True)
        (tmp_path / "proc/sys" / path).write_text(f"{value}\n")
    [profile] = plan_host(recipe, inspect_sysroot(tmp_path, recipe=recipe)).changes.profiles
    assert {str(toggle): (toggle.via, toggle.reason) for toggle in profile.toggles} == {
        "irq=spread": ("runtime", "currently unknown"),
        "sysctl.net.core.busy_poll=50": ("runtime", "currently unknown"),
        "sysctl.vm.swappiness=60": ("runtime", "already set on this host"),
        "sysctl.kernel.numa_balancing=0": ("runtime", "currently 1"),
        "custom.my_mtu=9000": ("runtime", "currently unknown"),
    }
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["Net.IPv4.conf.Eth0/7.rp_filter", "net/ipv4/conf/Eth0.7/rp_filter"])
def test_a_sysctl_has_one_spelling(name):
    assert parse_toggles(f"sysctl.{name}=2") == {"sysctl.net.ipv4.conf.Eth0/7.rp_filter": "2"}


@pytest.mark.parametrize(
    ("toggle", "message"),
    [
        ("kernel.modules_disabled=1", "does not let it be set back"),
        ("Kernel/Modules_Disabled=1", "does not let it be set back"),
        ("kernel.kexec_load_limit_panic=1", "does not let it be set back"),
        ("kernel.unprivileged_bpf_disabled=0x1", "only from 0 or 2"),
        ("kernel.yama.ptrace_scope=3", "only from 0 or 1 or 2"),
        ("kernel.max_rcu_stall_to_panic=1", "does not let it be set back"),
        ("net.ipv4.neigh.eth0.unres_qlen=50", "too coarse"),
        ("net.ipv6.route.gc_min_interval=1", "too coarse"),
        ("vm.drop_caches=3", "triggers an action"),
        ("net.ipv6.conf.eth0.disable_ipv6=1", "removes addresses"),
        ("vm.nr_hugepages=8", "write hugepages="),
        ("vm/../kernel/modules_disabled=1", "not the name of a sysctl"),
        ("vm.$(id)=1", "not the name of a sysctl"),
        ("vm.swappiness=", "has no value"),
        ("'vm.swappiness=1\n2'", "line break"),
    ],
)
def test_a_sysctl_that_no_host_could_take_back_is_an_error(toggle, message):
    with pytest.raises(InputError, match=message):
        parse_toggles(f"sysctl.{toggle}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[profiles.a]\ncustom.mtu = 1", r"profiles.a: custom.mtu needs a table \[custom.mtu\]"),
        ("[custom.mtu]\nread = 'true'", "custom.mtu.write: 'write' is missing"),
        ("[custom.mtu]\nread = ' '\nwrite = 'true'", "custom.mtu.read"),
        ("[custom.mtu]\nread = 'a'\nwrite = 'b'\nsudo = true", "custom.mtu.sudo: unknown key"),
        ("[custom]\nmtu = 9000", "values go in a profile"),
        ("[custom.'a/b']\nread = 'a'\nwrite = 'b'", "only letters"),
    ],
)
def test_a_wrong_custom_toggle_is_an_error_in_the_recipe(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)
