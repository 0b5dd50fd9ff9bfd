import pytest

from labctl.hosts.facts.read import CPU
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.verify import host_state, mismatches
from tests.toggles.machines import BASE, SKYLAKE, SKYLAKE_OFF, THP, changes, machine, plan, zen

RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; STIBP: conditional; BHI: Not affected"


def booted(profile, found=None, make=machine, **shown):
    """A profile's plan, the host as found, and the host as it came back with the planned words."""
    found = found or make()
    planned = changes(found, "cmdline=forces_a_reboot", profile).profiles[1]
    return planned, found, make(cmdline=f"{planned.cmdline} labctl.boot=1 panic=10", **shown)


def state(profile, **options):
    planned, found, now = booted(profile, **options)
    assert mismatches(planned, found, now) == []
    return host_state(planned, now)


def test_all_off_verifies_though_some_files_still_read_mitigation():
    off = state("all-off", **{**SKYLAKE_OFF, "l1tf": "Mitigation: PTE Inversion"})
    assert off.unverified == ()
    assert off.only_removes_from(state("as-is"))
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
def test_words_that_had_no_effect_fail_with_wanted_against_found(profile, shown, message):
    [wrong] = mismatches(*booted(profile, **shown))
    assert message in wrong


def test_a_host_that_comes_back_with_its_old_words_fails():
    found = machine(l1tf="Mitigation: PTE Inversion")
    assert mismatches(plan(found, "l1tf=off"), found, found) == ["the command line: found it without l1tf=off"]


def test_words_that_the_kernel_adds_again_are_no_mismatch():
    found = machine(cmdline="built-in ro")
    assert mismatches(plan(found, "as-is"), found, machine(cmdline="built-in built-in ro")) == []


def test_default_must_bring_back_what_needs_no_microcode():
    found = machine(SKYLAKE_OFF, cmdline="mitigations=off")
    assert mismatches(*booted("default", found, spec_store_bypass="Vulnerable")) == []
    assert "pti: wanted on" in mismatches(*booted("default", found, meltdown="Vulnerable"))[0]


def test_forced_pti_is_seen_by_its_flag_alone():
    assert "pti: wanted force" in mismatches(*booted("pti=force", make=zen))[0]
    forced = state("pti=force", make=zen, flags="lm pcid invpcid pti")
    assert state("as-is", make=zen).only_removes_from(forced)


def test_what_cannot_be_seen_is_labelled():
    unseen = {"l1tf": "Mitigation: PTE Inversion"}
    assert state("l1tf=off cmdline=mem=1G", found=machine(**unseen), **unseen).unverified == ("l1tf", "cmdline")


def test_only_taking_protection_away_counts_as_that():
    as_is, no_pti = state("as-is"), state("pti=off", meltdown="Vulnerable")
    assert no_pti.only_removes_from(as_is)
    assert state("cmdline=nopti", meltdown="Vulnerable").only_removes_from(as_is)
    assert state("cmdline=mitigations=off", **SKYLAKE_OFF).only_removes_from(as_is)
    assert not state("cmdline='nopti mem=1G'", meltdown="Vulnerable").only_removes_from(as_is)
    assert no_pti.exposed == ("meltdown",)
    assert not as_is.only_removes_from(no_pti)
    assert not state("pti=off pcid=off", meltdown="Vulnerable", flags="lm invpcid").only_removes_from(as_is)
    assert not state("pti=off thp=never", meltdown="Vulnerable", files={THP: "[never]"}).only_removes_from(as_is)
    assert not state("pti=off process_ssbd=on", meltdown="Vulnerable").only_removes_from(as_is)
    assert as_is.only_removes_from(state("process-hardened"))
    assert state("retbleed=off", retbleed="Vulnerable", spectre_v2=RETPOLINES).only_removes_from(as_is)
    assert state("default").same_as(as_is)


def test_one_technique_for_another_is_neither_the_same_nor_a_removal():
    shown = {"spectre_v2": "Mitigation: Enhanced IBRS; IBPB: conditional; STIBP: conditional", "retbleed": None}
    found = machine(**shown)
    eibrs = state("as-is", found=found, **shown)
    retpoline = state("spectre_v2=retpoline", found=found, spectre_v2=RETPOLINES, retbleed=None)
    assert not (eibrs.same_as(retpoline) or eibrs.only_removes_from(retpoline) or retpoline.only_removes_from(eibrs))


@pytest.mark.parametrize(
    ("name", "text", "reading"),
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
def test_switched_on_is_not_the_same_as_protected(name, text, reading):
    switch = parameters_for(machine())[name]
    assert switch.read(machine(**{switch.file: text})).state == reading
