import pytest

from labctl.analysis.exposure import changed_settings, removes_protections
from labctl.hosts.facts.read import CPU
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.verify import host_state, mismatches
from tests.toggles.machines import BASE, SKYLAKE, SKYLAKE_OFF, THP, changes, machine, plan, zen

RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; BHI: Not affected"


def booted(profile, found=None, make=machine, **shown):
    """Return a profile's plan, the host as found, and the host after booting the planned command line."""
    found = found or make()
    planned = changes(found, "cmdline=forces_a_reboot", profile).profiles[1]
    return planned, found, make(cmdline=f"{planned.cmdline} labctl.boot=1 panic=10", **shown)


def state(profile, **options):
    """Return the state of a host that has booted into the profile and passed verification."""
    planned, found, now = booted(profile, **options)
    assert mismatches(planned, found, now) == []
    return host_state(planned, now)


def only_removes(state, baseline):
    return removes_protections(state, baseline) and not changed_settings(state, baseline)


def test_all_off_verifies_though_some_files_still_read_mitigation():
    off = state("all-off", **{**SKYLAKE_OFF, "l1tf": "Mitigation: PTE Inversion"})
    assert off.unverified == ()
    assert only_removes(off, state("as-is"))
    assert off.cmdline == f"{BASE} mitigations=off"


@pytest.mark.parametrize(
    ("profile", "shown", "message"),
    [
        ("pti=off", {}, "pti: wanted off, found 'Mitigation: PTI (flag pti)'"),
        ("pcid=off", {}, "pcid: wanted off, found 'flag pcid'"),
        ("all-off", {**SKYLAKE_OFF, "mds": SKYLAKE["mds"]}, "mds: wanted off"),
        ("mds=off", {"mds": "Vulnerable; SMT vulnerable"}, "mmio_stale_data: wanted off"),
        ("spectre_v2=retpoline", {}, "spectre_v2: wanted retpoline, found 'Mitigation: IBRS"),
        ("spec_store_bypass=force", {}, "spec_store_bypass: wanted force"),
        ("mitigations=auto,nosmt", {}, "smt: wanted off"),
        ("mitigations=auto,no_user_kernel", {"meltdown": "Vulnerable"}, "spectre_v1: wanted off"),
        ("as-is", {"meltdown": "Vulnerable"}, "pti: wanted it as found"),
        ("as-is", {"kernel": "6.2"}, "kernel: wanted 6.1.0-9-amd64, found 6.2"),
        ("thp=never", {}, f"thp: wanted never in {THP}, found always"),
        ("smt=off", {"files": {f"{CPU}/smt/control": "off"}}, "found sibling threads active"),
        ("kernel=4.9 mds=on", {"kernel": "4.9", "mds": None}, "mds: wanted on, found 'no vulnerabilities/mds'"),
    ],
)
def test_a_toggle_that_had_no_effect_fails_with_what_was_wanted_and_found(profile, shown, message):
    [mismatch] = mismatches(*booted(profile, **shown))
    assert message in mismatch


def test_a_host_that_comes_back_with_its_old_command_line_fails():
    found = machine(l1tf="Mitigation: PTE Inversion")
    assert mismatches(plan(found, "l1tf=off"), found, found) == ["the command line: found it without l1tf=off"]


def test_arguments_that_the_kernel_adds_again_are_no_mismatch():
    found = machine(cmdline="built-in ro")
    assert mismatches(plan(found, "as-is"), found, machine(cmdline="built-in built-in ro")) == []


def test_default_must_bring_back_what_needs_no_microcode():
    found = machine(SKYLAKE_OFF, cmdline="mitigations=off")
    assert mismatches(*booted("default", found, spec_store_bypass="Vulnerable")) == []
    assert "pti: wanted on" in mismatches(*booted("default", found, meltdown="Vulnerable"))[0]


def test_forced_pti_is_seen_by_its_flag_alone():
    assert "pti: wanted force" in mismatches(*booted("pti=force", make=zen))[0]
    forced = state("pti=force", make=zen, flags="lm pcid invpcid pti")
    assert only_removes(state("as-is", make=zen), forced)


def test_toggles_whose_effect_the_host_does_not_show_are_unverified():
    unseen = {"l1tf": "Mitigation: PTE Inversion"}
    assert state("l1tf=off cmdline=mem=1G", found=machine(**unseen), **unseen).unverified == ("l1tf", "cmdline")


def test_states_show_whether_a_profile_only_removes_protections():
    as_is, no_pti = state("as-is"), state("pti=off", meltdown="Vulnerable")
    assert only_removes(no_pti, as_is)
    assert only_removes(state("cmdline=nopti", meltdown="Vulnerable"), as_is)
    assert only_removes(state("cmdline=mitigations=off", **SKYLAKE_OFF), as_is)
    assert not only_removes(state("cmdline='nopti mem=1G'", meltdown="Vulnerable"), as_is)
    assert no_pti.exposed == ("meltdown",)
    assert not only_removes(as_is, no_pti)
    assert not only_removes(state("pti=off pcid=off", meltdown="Vulnerable", flags="lm invpcid"), as_is)
    assert not only_removes(state("pti=off thp=never", meltdown="Vulnerable", files={THP: "[never]"}), as_is)
    assert not only_removes(state("pti=off process_ssbd=on", meltdown="Vulnerable"), as_is)
    assert only_removes(as_is, state("process-hardened"))
    assert only_removes(state("retbleed=off", retbleed="Vulnerable", spectre_v2=RETPOLINES), as_is)
    assert state("default").same_as(as_is)


def test_one_technique_for_another_is_neither_the_same_nor_a_removal():
    shown = {"spectre_v2": "Mitigation: Enhanced IBRS; IBPB: conditional; STIBP: conditional", "retbleed": None}
    found = machine(**shown)
    eibrs = state("as-is", found=found, **shown)
    retpoline = state("spectre_v2=retpoline", found=found, spectre_v2=RETPOLINES, retbleed=None)
    assert not (eibrs.same_as(retpoline) or only_removes(eibrs, retpoline) or only_removes(retpoline, eibrs))


@pytest.mark.parametrize(
    ("name", "text", "expected_state"),
    [
        ("mds", "Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable", "on"),
        ("spectre_v2", "Vulnerable: eIBRS with unprivileged eBPF", "on"),
        ("spectre_v2", "Vulnerable, IBPB: disabled, STIBP: disabled", "off"),
        ("spectre_v2_user", "Vulnerable: eIBRS with unprivileged eBPF", "hidden"),
        ("spectre_v2_user", "Mitigation: Retpolines; IBPB: always-on; STIBP: forced", "strong"),
        ("spectre_v2_user", "Mitigation: Retpolines; STIBP: disabled; RSB filling", "not_applicable"),
        ("spectre_bhi", "Mitigation: Enhanced / Automatic IBRS; BHI: Vulnerable, KVM: SW loop", "on"),
        ("spectre_bhi", "Mitigation: Enhanced / Automatic IBRS; BHI: Vulnerable", "off"),
        ("spectre_v1", "Mitigation: __user pointer sanitization", "fixed"),
        ("spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", "on"),
        ("spec_rstack_overflow", "Vulnerable: No microcode", "off"),
        ("itlb_multihit", "KVM: Mitigation: VMX disabled", "hidden"),
        ("pti", "Unknown (XEN PV detected, hypervisor mitigation required)", "fixed"),
    ],
)
def test_switched_on_is_not_the_same_as_protected(name, text, expected_state):
    parameter = parameters_for(machine())[name]
    assert parameter.read(machine(**{parameter.file: text})).state == expected_state
