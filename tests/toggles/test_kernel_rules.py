"""The kernel's rules on CPUs and kernels that differ from a plain Intel server. `sysroots/` holds made-up hosts."""

from dataclasses import replace
from pathlib import Path

import pytest

from labctl.analysis.exposure import exposure
from labctl.hosts.facts.read import read_sysroot
from labctl.model.facts import Vulnerability
from labctl.toggles.catalogue.groups import coupled_groups
from labctl.toggles.preflight_result import BootSetup, Preflight
from labctl.toggles.profiles import each_profiles
from labctl.toggles.verify import host_state, mismatches
from tests.toggles.machines import changes, machine, plan


def host(name, *, flags=(), cmdline="", **texts):
    """Return the facts of a host in `sysroots/`, with more flags and arguments, and other texts of vulnerabilities."""
    facts = read_sysroot(Path(__file__).with_name("sysroots") / name)
    vulnerabilities = {**facts.vulnerabilities, **{file: Vulnerability.from_text(text) for file, text in texts.items()}}
    line = f"{facts.cmdline} {cmdline}"
    return replace(facts, flags=(*facts.flags, *flags), cmdline=line, vulnerabilities=vulnerabilities)


SKYLAKE, GUEST, CASCADE_LAKE = host("skylake"), host("skylake-guest"), host("cascadelake-6.18")
ZEN2, ZEN3, ZEN5, NEOVERSE = host("zen2"), host("zen3-6.18"), host("zen5"), host("neoverse-n1")
ALDER_LAKE, OLD_KERNEL = host("alderlake-old-microcode"), host("haswell-4.14.11")
ZEN3_UPDATED = host("zen3-6.18", tsa="Mitigation: Clear CPU buffers")
ATTEMPTED = "Vulnerable: Clear CPU buffers attempted, no microcode"
RHEL_2018 = machine({}, kernel="3.10.0-693.11.6.el7.x86_64")


@pytest.mark.parametrize(
    ("facts", "toggle", "outcome", "reason"),
    [
        (GUEST, "mitigations=force", "changes", "turns SMT off"),
        (GUEST, "mds=force", "changes", "turns SMT off"),
        (SKYLAKE, "l1tf=force", "changes", "turns SMT off"),
        (host("skylake-guest", l1tf="Mitigation: PTE Inversion; VMX: EPT disabled"), "l1tf=full", "changes", "SMT off"),
        (host("skylake-guest", flags=["msbds_only"]), "mds=force", "no_effect", "already set"),
        (SKYLAKE, "mds=force smt=on", "unsupported", "smt=on"),
        (ZEN2, "retbleed=unret,nosmt", "no_effect", "already set"),
        (CASCADE_LAKE, "mitigations=auto,no_guest_host", "changes", "turns off spectre_bhi, vmscape"),
        (CASCADE_LAKE, "mitigations=auto,no_user_kernel", "changes", "sets spectre_bhi to vmexit"),
        (CASCADE_LAKE, "mitigations=auto,no_cross_thread", "no_effect", "already"),
        (ZEN3, "mitigations=auto,no_cross_thread", "changes", "sets spectre_v2_user to ibpb_only"),
        (ZEN3_UPDATED, "mitigations=auto,no_guest_host,no_guest_guest", "changes", "sets tsa to user"),
        (OLD_KERNEL, "all-off", "no_effect", "already"),
        (OLD_KERNEL, "mitigations=force", "unsupported", "smt=off"),
        (CASCADE_LAKE, "retbleed=off", "no_effect", "no further cost"),
        (CASCADE_LAKE, "retbleed=stuff", "changes", "also sets spectre_v2=retpoline"),
        (CASCADE_LAKE, "retbleed=force", "unsupported", "Intel"),
        (CASCADE_LAKE, "retbleed=on spectre_v2=retpoline", "unsupported", "sets it to off"),
        (SKYLAKE, "retbleed=stuff spectre_v2=retpoline,lfence", "unsupported", "needs spectre_v2=retpoline"),
        (machine(), "retbleed=stuff", "unsupported", "Linux 6.2"),
        (NEOVERSE, "pti=off", "changes", "unverified"),
        (NEOVERSE, "pti=force", "no_effect", "KASLR"),
        (NEOVERSE, "all-off", "changes", "pti stays on"),
        (host("neoverse-n1", flags=["frint"]), "pti=off", "no_effect", "not affected"),
        (host("neoverse-n1", cmdline="nokaslr"), "pti=force", "changes", "unverified"),
        (NEOVERSE, "spectre_v2=off", "unsupported", "spectre_bhi=off"),
        (ZEN2, "retbleed=off", "changes", "the return thunk stays on for spec_rstack_overflow"),
        (ZEN2, "spec_rstack_overflow=off", "changes", "the return thunk stays on for retbleed"),
        (ALDER_LAKE, "reg_file_data_sampling=off", "no_effect", "No microcode"),
        (ALDER_LAKE, "reg_file_data_sampling=on", "unsupported", "No microcode"),
        (ZEN3, "tsa=off", "no_effect", "No microcode"),
        (ZEN3, "tsa=user", "unsupported", "No microcode"),
        (host("zen3-6.18", tsa=ATTEMPTED), "tsa=off", "no_effect", "attempted"),
        (host("zen3-6.18", tsa=ATTEMPTED, flags=["hypervisor"]), "tsa=off", "changes", "attempted"),
        (host("zen3-6.18", tsa=ATTEMPTED, flags=["hypervisor"]), "tsa=vm", "unsupported", "microcode"),
        (ZEN5, "vmscape=off", "changes", "also sets spec_rstack_overflow=off"),
        (ZEN5, "vmscape=off spec_rstack_overflow=on", "unsupported", "spec_rstack_overflow"),
        (ZEN5, "spec_rstack_overflow=safe-ret", "unsupported", "only against guests"),
        (ZEN3, "tsx=auto", "unsupported", "GenuineIntel"),
        (ZEN3, "ibrs=on", "unsupported", "only on Intel"),
        (SKYLAKE, "retbleed=force", "unsupported", "Intel"),
        (SKYLAKE, "spectre_v2=ibrs_always", "unsupported", "Red Hat"),
        (machine(kernel="4.18.0-553.el8_10.x86_64"), "spectre_v2=ibrs_always", "changes", "currently"),
    ],
)
def test_a_toggle_is_judged_by_the_rules_for_its_cpu_and_kernel(facts, toggle, outcome, reason):
    planned = plan(facts, toggle).toggles[0]
    assert (planned.outcome, reason in planned.reason) == (outcome, True), planned.reason


@pytest.mark.parametrize(
    ("facts", "profile", "exposes"),
    [
        (CASCADE_LAKE, "mitigations=auto,no_guest_host,no_guest_guest", "spectre_bhi vmscape"),
        (CASCADE_LAKE, "mitigations=auto,no_user_kernel", "spectre_bhi"),
        (ZEN3, "mitigations=auto,no_cross_thread", "spectre_v2_user"),
        (ZEN3, "mitigations=auto,no_user_kernel,no_guest_host", "spectre_v2 spec_rstack_overflow"),
        (ZEN3_UPDATED, "mitigations=auto,no_guest_host,no_guest_guest", "tsa"),
        (CASCADE_LAKE, "spectre_v2=retpoline", "retbleed"),
        (CASCADE_LAKE, "spectre_v2=retpoline retbleed=stuff", ""),
        (CASCADE_LAKE, "all-off", "spectre_v2 spectre_v2_user spectre_bhi retbleed vmscape"),
        (ZEN2, "spectre_v2_user=off", "spectre_v2_user retbleed"),
        (NEOVERSE, "all-off", "spectre_bhi"),
        (NEOVERSE, "pti=off", ""),
    ],
)
def test_what_a_profile_exposes(facts, profile, exposes):
    assert plan(facts, profile).exposes == tuple(exposes.split())


@pytest.mark.parametrize(
    ("facts", "profile", "added"),
    [
        (SKYLAKE, "pti=off mds=on spectre_v2=on tsa=off", "nopti"),
        (CASCADE_LAKE, "pcid=off retbleed=off", "nopcid"),
        (ZEN2, "spectre_v2=force mitigations=force", "spectre_v2=on"),
        (SKYLAKE, "pti=off ibrs=on", "nopti"),
        (NEOVERSE, "pti=off", "kpti=0"),
        (RHEL_2018, "all-off", "nopti spectre_v2=off noibrs noibpb"),
        (host("zen5", spec_rstack_overflow="Mitigation: Reduced Speculation"), "vmscape=off", "vmscape=off"),
    ],
)
def test_only_the_arguments_that_do_something_are_added(facts, profile, added):
    assert plan(facts, profile).added == tuple(added.split())


def test_all_off_never_takes_away_what_an_old_kernel_needs():
    assert "nopti" in changes(OLD_KERNEL, "pcid=off", "all-off").profiles[1].cmdline.split()
    preflight = Preflight(boot=BootSetup("grub", kernels={"4.14.11": "", "6.12.48": ""}))
    older = plan(SKYLAKE, "kernel=4.14 mitigations=off", preflight=preflight)
    assert {"mitigations=off", "nopti", "spectre_v2=off"} <= {*older.added}
    newer = plan(OLD_KERNEL, "kernel=6.12 mitigations=off", preflight=preflight)
    assert newer.added == ("mitigations=off",)


def test_all_off_is_unverified_on_a_kernel_that_shows_nothing():
    planned = plan(RHEL_2018, "all-off")
    now = replace(RHEL_2018, cmdline=planned.cmdline)
    assert (mismatches(planned, RHEL_2018, now), host_state(planned, now).unverified) == ([], ("mitigations",))


def test_the_plan_and_the_report_name_the_same_vulnerabilities():
    found = read_sysroot(Path(__file__).parents[1] / "golden/inputs/sysroot")
    as_is, all_off = changes(found, "as-is", "all-off").profiles
    texts = {
        **dict.fromkeys(("meltdown", "indirect_target_selection"), "Vulnerable"),
        "spectre_v1": "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers",
        "spectre_v2": "Vulnerable; STIBP: disabled; PBRSB-eIBRS: Not affected; BHI: Vulnerable",
        "mds": "Vulnerable; SMT Host state unknown",
    }
    shown = {**found.vulnerabilities, **{name: Vulnerability.from_text(text) for name, text in texts.items()}}
    state = host_state(all_off, replace(found, cmdline=all_off.cmdline, vulnerabilities=shown, flags=("lm",)))
    assert exposure(state, {}, host_state(as_is, found), {}).exposes == sorted(all_off.exposes)
    assert {"spectre_bhi", "l1tf", "mds"} <= {*all_off.exposes} <= {*state.exposed}


def test_profiles_are_the_same_state_only_if_the_kernel_does_the_same():
    texts = ("as-is", "spectre_v2=retpoline", "spectre_v2=retpoline retbleed=stuff", "retbleed=stuff", "retbleed=off")
    assert [profile.same_as for profile in changes(CASCADE_LAKE, *texts).profiles] == [
        *(None, None, None),
        *(texts[2], "as-is"),
    ]
    assert changes(GUEST, "smt=off", "mds=force").profiles[1].same_as == "smt=off"


@pytest.mark.parametrize("profile", ["mitigations=force", "mds=force"])
def test_smt_is_verified_by_its_own_files(profile):
    planned = plan(GUEST, profile)
    now = replace(GUEST, cmdline=planned.cmdline)
    assert mismatches(planned, GUEST, now) == ["smt: wanted off, found sibling threads active"]


@pytest.mark.parametrize(
    ("facts", "singles"),
    [
        (ZEN2, ["spectre_v2", "spectre_v2_user", "retbleed spec_rstack_overflow"]),
        (ZEN3, ["spectre_v2", "spectre_v2_user", "spec_rstack_overflow"]),
        (ZEN5, ["spec_rstack_overflow vmscape"]),
        (CASCADE_LAKE, ["spectre_v2", "spectre_v2_user", "spectre_bhi", "vmscape"]),
        (NEOVERSE, ["spectre_bhi"]),
        (ALDER_LAKE, []),
    ],
)
def test_each_turns_off_together_what_shares_a_cost(facts, singles):
    assert [" ".join(profile.toggles) for profile in each_profiles(facts)[2:]] == singles


def test_a_group_names_its_members_and_what_turns_it_off():
    groups = {group.name: group for group in coupled_groups(machine())}
    assert (groups["mds"].members, groups["mds"].off_toggles) == (("mds", "mmio_stale_data"), {"mds": "off"})
    assert groups["retbleed"].goes_off_with == ("spectre_v2",)
