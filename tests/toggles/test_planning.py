import json
from dataclasses import replace

import pytest

from labctl.hosts.facts.read import CPU, read_sysroot
from labctl.model.facts import RECORD, Facts
from labctl.model.results import Profile
from labctl.reports.consent import apply_consent
from labctl.reports.render.text import as_text
from labctl.toggles.kinds.registry import TOGGLES
from labctl.toggles.planning.build import available_toggles, plan_changes
from labctl.toggles.preflight_result import BootSetup, Preflight
from labctl.toggles.profiles import each_profiles
from labctl.toggles.restore.record import RestoreRecord
from labctl.toggles.runtime.settings import DEBUGFS
from tests.toggles.machines import BASE, SKYLAKE_OFF, changes, machine, outcomes, plan, zen

OFF = machine(SKYLAKE_OFF, cmdline=f"{BASE} mitigations=off")
ARM = machine(
    {"meltdown": "Not affected", "spectre_v2": "Mitigation: CSV2, BHB"}, arch="aarch64", flags="fp", vendor="Arm"
)
KERNELS = {"6.1.0-9-amd64": "", "6.1.0-10-amd64": "", "4.9.0-3-amd64": ""}
GRUB = BootSetup("grub", kernels=KERNELS)


def rhel(kernel="3.10.0-1160.el7.x86_64", **settings):
    settings = {"pti": 1, "ibrs": 0, "retp": 1, "ibpb": 1, **settings}
    files = {f"{DEBUGFS}/{name}_enabled": str(value) for name, value in settings.items() if value is not None}
    return machine(kernel=kernel, files=files, spectre_v2="Mitigation: Full retpoline, IBPB")


@pytest.mark.parametrize(
    ("facts", "toggle", "outcome", "reason"),
    [
        (machine(), "pti=off", "changes", "currently 'Mitigation: PTI"),
        (machine(), "pti=on", "no_effect", "already set on this host"),
        (OFF, "pti=off", "no_effect", "already set on this host"),
        (OFF, "pti=on", "changes", "Vulnerable"),
        (OFF, "mitigations=off", "no_effect", "already in this state"),
        (machine(), "mitigations=auto", "no_effect", "already in this state"),
        (machine(cmdline="nopti", meltdown="Vulnerable"), "mitigations=on", "no_effect", "parameters keep pti off"),
        (zen(), "pti=off", "no_effect", "not affected"),
        (zen(), "pti=on", "no_effect", "not affected"),
        (zen(), "pti=force", "changes", ""),
        (zen(), "mitigations=auto,nosmt", "no_effect", ""),
        (zen(), "spectre_v2=eibrs", "unsupported", "ibrs_enhanced"),
        (zen(), "retpoline=on", "no_effect", "already set on this host"),
        (zen(), "ibrs=off", "no_effect", "already set on this host"),
        (zen(), "tsx=on", "unsupported", "GenuineIntel"),
        (
            machine(flags="lm\nbugs: its its_native_only", indirect_target_selection="Mitigation: Aligned thunks"),
            "indirect_target_selection=vmexit",
            "changes",
            "Aligned",
        ),
        (machine(), "tsx=on", "unsupported", "no control of TSX"),
        (machine(), "tsx=off", "no_effect", "no flag rtm"),
        (machine(flags="lm rtm"), "tsx=off", "unsupported", "no control of TSX"),
        (machine(flags="lm arch_capabilities"), "tsx=on", "changes", "no flag rtm"),
        (machine(), "mds=off", "changes", "also sets mmio_stale_data=off"),
        (machine(), "tsx_async_abort=off", "no_effect", "TSX disabled"),
        (machine(), "gather_data_sampling=off", "unsupported", "locked"),
        (machine(), "ibrs=on", "no_effect", "as spectre_v2=ibrs"),
        (machine(tsa=None), "tsa=off", "unsupported", "predates"),
        (machine(spectre_v2="Mitigation: IBRS, IBPB: conditional"), "spectre_bhi=off", "unsupported", "predates"),
        (machine(srbds="Unknown: Dependent on hypervisor status"), "srbds=off", "unsupported", "hypervisor"),
        (machine(l1tf="Mitigation: PTE Inversion"), "l1tf=off", "changes", "unverified"),
        (machine(mds="Vulnerable: Clear CPU buffers attempted, no microcode"), "mds=off", "changes", "attempted"),
        (machine(flags="lm pti"), "pcid=off", "no_effect", "already set on this host"),
        (machine(flags="lm pti"), "pcid=on", "unsupported", "no flag pcid"),
        (machine(flags="lm pti", cmdline="nopcid"), "pcid=on", "changes", ""),
        (machine(flags="lm", spec_store_bypass="Vulnerable"), "spec_store_bypass=force", "unsupported", "ssbd"),
        (machine(), "cmdline=quiet", "no_effect", "already has"),
        (ARM, "pti=force", "no_effect", "KASLR"),
        (ARM, "spectre_bhi=off", "changes", "BHB"),
        (ARM, "pcid=off", "unsupported", "arm64"),
        (ARM, "spectre_v2=retpoline", "unsupported", "no such mode"),
        (ARM, "mitigations=auto,no_user_user", "unsupported", "attack-vector"),
        (machine(), "thp=always", "no_effect", "already set on this host"),
        (machine(), "governor=powersave", "changes", "currently powersave, schedutil"),
        (machine(), "governor=perfomance", "unsupported", "did you mean 'performance'"),
        (machine(), "hugepages=15GB", "unsupported", "90%"),
        (machine(files={f"{CPU}/intel_pstate/no_turbo": None}), "turbo=off", "unsupported", "no such control"),
        (machine(files={f"{CPU}/smt/control": "forceoff"}), "smt=on", "unsupported", "forceoff"),
        (machine(files={f"{CPU}/smt/control": "notsupported"}), "smt=off", "no_effect", "notsupported"),
        (machine(), "process_ssbd=on", "changes", "prctl"),
        (machine(), "process_ssbd=off", "no_effect", "already set on this host"),
        (OFF, "process_ssbd=on", "unsupported", "no choice"),
        (OFF, "process_stibp=on", "unsupported", "no choice"),
        (machine(spec_store_bypass="Not affected"), "process_ssbd=on", "no_effect", "not affected"),
        (rhel(), "pti=off", "changes", "pti_enabled"),
        (rhel(), "retpoline=on", "no_effect", "already set on this host"),
        (rhel(), "ibpb=off", "unsupported", "exactly while"),
        (rhel(retp=None), "ibpb=off", "changes", "ibpb_enabled"),
        (rhel("2.6.32-754.el6.x86_64"), "retpoline=off", "unsupported", "RHEL 6"),
    ],
)
def test_each_toggle_has_an_outcome_and_a_reason(facts, toggle, outcome, reason):
    [planned] = plan(facts, toggle).toggles
    assert planned.outcome == outcome, planned.reason
    assert reason in planned.reason


@pytest.mark.parametrize(
    ("profile", "wanted"),
    [
        ("mds=off mmio_stale_data=on", ["unsupported", "unsupported"]),
        ("spectre_v2=off spectre_v2_user=on", ["changes", "unsupported"]),
        ("spectre_v2=off ibrs=on", ["changes", "unsupported"]),
        ("ibrs=on retpoline=on", ["unsupported", "unsupported"]),
        ("mitigations=off process_ssbd=on", ["changes", "unsupported"]),
        ("pti=on cmdline=mitigations=off", ["no_effect", "unsupported"]),
        ("pti=off cmdline=pti=on", ["changes", "unsupported"]),
    ],
)
def test_toggles_that_contradict_each_other_are_refused(profile, wanted):
    assert outcomes(machine(), profile) == wanted


def test_a_process_toggle_can_rely_on_a_boot_toggle_of_the_same_profile():
    assert outcomes(OFF, "mitigations=auto process_ssbd=on process_stibp=on") == ["changes"] * 3


def test_the_cheapest_way_is_taken():
    def ways(facts, **options):
        return [toggle.via for toggle in plan(facts, "pti=off smt=off process_ssbd=on", **options).toggles]

    assert ways(machine()) == ["boot", "runtime", "process"]
    assert ways(rhel())[0] == "runtime"
    assert [toggle.via for toggle in plan(rhel(), "mitigations=off pti=on").toggles] == ["boot", "boot"]
    debugfs_unread = machine(kernel="3.10.0-1160.el7.x86_64")
    assert (ways(debugfs_unread)[0], ways(debugfs_unread, preflight=Preflight(extra_files={}))[0]) == (
        "runtime",
        "boot",
    )


@pytest.mark.parametrize(
    ("found", "toggles", "pair"),
    [({}, "ibrs=on", "10"), ({}, "ibrs=user", "31"), ({"ibrs": 2, "retp": 0}, "retpoline=on", "31")],
)
def test_ibrs_and_retpolines_are_written_as_a_pair(found, toggles, pair):
    writes = {write.setting: write.value for write in plan(rhel(**found), toggles).target.writes}
    assert writes["ibrs"] + writes["retpoline"] == pair


def test_turbo_is_inverted_only_for_intel_pstate():
    boost = machine(files={f"{CPU}/intel_pstate/no_turbo": None, f"{CPU}/cpufreq/boost": "1"})
    assert [plan(facts, "turbo=off").target.writes[0].value for facts in (machine(), boost)] == ["1", "0"]


def test_runtime_settings_survive_a_reboot_unless_the_new_command_line_sets_them():
    facts = machine(cmdline="nosmt", files={f"{CPU}/smt/control": "off"})
    assert "smt" in {write.setting for write in plan(facts, "pti=off").target.inherited}
    assert "smt" not in {write.setting for write in plan(facts, "default").target.inherited}


def test_an_unsupported_toggle_is_refused_or_dropped():
    refused, dropped = (changes(zen(), "as-is", "tsx=on thp=never", skip=skip) for skip in (False, True))
    assert "tsx=on in tsx=on thp=never is unsupported" in refused.refusals[0]
    assert (dropped.refusals, dropped.reboots, dropped.profiles[1].in_effect) == ((), False, {"thp": "never"})
    assert "runs without tsx=on" in dropped.warnings[0]


def test_profiles_that_lead_to_the_same_state_are_named():
    texts = ("as-is", "default", "mds=off", "mmio_stale_data=off", "pti=off", "pti=off thp=always", "thp=never")
    same = [profile.same_as for profile in changes(machine(), *texts).profiles]
    assert same == [None, "as-is", None, "mds=off", None, "pti=off", None]


def test_what_a_profile_exposes_and_closes():
    assert plan(machine(), "pti=off").exposes == ("meltdown",)
    assert plan(machine(), "pcid=off").exposes == ()
    assert plan(machine(), "spectre_v2=off").exposes == ("spectre_v2", "spectre_v2_user", "retbleed")
    assert plan(machine(), "spectre_v2=retpoline").exposes == ("retbleed",)
    assert plan(rhel(), "retpoline=off").exposes == ("spectre_v2",)
    assert {*plan(machine(), "smt=off").closes} == {"l1tf", "mds", "mmio_stale_data"}
    assert {*plan(OFF, "default").closes} == {*plan(machine(), "all-off").exposes} >= {"meltdown", "mds"}


@pytest.mark.parametrize(
    ("version", "outcome", "kernel"),
    [("4.9", "changes", "4.9.0-3-amd64"), ("6.1.0-9", "no_effect", None), ("6.1", "unsupported", None),
     ("6.1.0-1", "unsupported", None)],
)  # fmt: skip
def test_a_kernel_is_named_by_a_unique_prefix(version, outcome, kernel):
    planned = plan(machine(), f"kernel={version}", preflight=Preflight(boot=GRUB))
    assert (planned.toggles[0].outcome, planned.target.kernel) == (outcome, kernel or "6.1.0-9-amd64")


@pytest.mark.parametrize(
    ("facts", "preflight", "profile", "refusal"),
    [
        (replace(machine(), container="docker"), Preflight(), "thp=never", "container"),
        (replace(machine(), container="wsl"), Preflight(), "pti=off", "WSL"),
        (machine(), Preflight(is_controller=True), "pti=off", "the machine that labctl runs on"),
        (machine(), Preflight(root_problem="sudo refuses"), "thp=never", "sudo refuses"),
        (machine(), Preflight(boot=BootSetup(fallback_reason="no kexec")), "pti=off", "no safe way"),
        (machine(kernel="5.0"), Preflight(boot=GRUB), "pti=off", "no longer installed"),
        (machine(), Preflight(boot=GRUB), 'cmdline="a=\'b"', "GRUB would alter"),
        (machine(), Preflight(boot=replace(GRUB, loader="grub-bls")), "cmdline='a;reboot'", "GRUB would alter"),
        (machine(), Preflight(), f"cmdline={'a' * 1790}", "fewer parameters"),
        (machine(files={RECORD: RestoreRecord(owner="ann").text()}), Preflight(), "as-is", "ann holds it"),
        (machine(), Preflight(attack_vectors=False), "mitigations=auto,no_user_user", "attack-vector"),
    ],
)
def test_a_change_that_is_unsafe_or_impossible_is_refused(facts, preflight, profile, refusal):
    [refused] = changes(facts, profile, preflight=preflight).refusals
    assert refusal in refused


def test_process_and_runtime_toggles_are_not_refused_for_reasons_that_do_not_concern_them():
    assert not changes(replace(machine(), container="docker"), "process-hardened").refusals
    assert not changes(machine(), "thp=never", preflight=Preflight(is_controller=True)).refusals


def test_a_host_that_has_updated_itself_gets_warnings():
    boot = replace(GRUB, default_kernel="6.1.0-10-amd64", default_cmdline=f"{BASE} nosmt")
    warnings = "\n".join(changes(machine(), "pti=off", preflight=Preflight(boot=boot, package_manager="dpkg")).warnings)
    assert "default kernel is 6.1.0-10-amd64" in warnings
    assert "with nosmt" in warnings
    assert "dpkg is running" in warnings


def consent_text(host_name, planned, preflight):
    return as_text(apply_consent(host_name, planned, preflight), 1000)


def test_consent_names_the_host_and_all_who_would_notice(monkeypatch):
    monkeypatch.setenv("LABCTL_LEASE", "2h")
    preflight = Preflight(users_checked=True, users=("ann", "bo"), databases=("PostgreSQL",), boot=GRUB)
    text = consent_text("db1", changes(machine(), "as-is", "pti=off", preflight=preflight), preflight)
    for part in ("REBOOT db1", "pti=off", "open to: meltdown", "ann, bo", "PostgreSQL", "needs a console", "after 2h"):
        assert part in text
    assert "Logged in" not in consent_text("db1", changes(machine(), "pti=off"), Preflight())
    assert "eboot" not in consent_text("db1", changes(machine(), "thp=never"), preflight).lower()


def test_consent_names_what_a_report_would_call_exposed_against_a_safer_baseline():
    text = consent_text("db1", changes(OFF, "default", "all-off"), Preflight())
    assert "Some profiles close what it is open to now: meltdown, spectre_v1" in text
    preflight = Preflight(boot=GRUB)
    assert "Another kernel may lack" in consent_text(
        "db1", changes(machine(), "kernel=4.9", preflight=preflight), preflight
    )


def test_a_preflight_survives_json():
    preflight = Preflight(users=("ann",), extra_files={"/a": "1"}, boot=GRUB)
    assert Preflight.from_json({**json.loads(json.dumps(preflight.to_json())), "from_a_later_release": 1}) == preflight


def test_available_toggles_say_what_can_be_switched_and_why_not():
    options = {option.name: option for option in available_toggles(machine(), Preflight(boot=GRUB))}
    assert (options["pti"].supported, options["pti"].current, options["thp"].current) == (True, "on", "always")
    assert (options["tsa"].supported, options["tsa"].reason) == (False, "the CPU is not affected")
    assert "eibrs" not in options["spectre_v2"].values
    assert options["kernel"].values == tuple(KERNELS)
    assert "ghostwrite" not in options
    on_controller = {
        option.name: option.supported for option in available_toggles(machine(), Preflight(is_controller=True))
    }
    assert (on_controller["pti"], on_controller["thp"]) == (False, True)


def _assert_every_toggle_is_planned(facts):
    every = [Profile(f"{name}={value}", {name: value}) for name, toggle in TOGGLES.items() for value in toggle.values]
    planned = plan_changes(facts, Preflight(), [*every, *each_profiles(facts)], skip_unsupported=True)
    assert not planned.refusals
    assert all(toggle.reason for profile in planned.profiles for toggle in profile.toggles)
    assert all(
        profile.toggles[0].outcome == "changes" for profile in planned.profiles if profile.name.startswith("no-")
    )


def test_every_toggle_can_be_planned_when_nothing_is_known():
    _assert_every_toggle_is_planned(Facts())


def test_every_toggle_can_be_planned_on_every_captured_host(corpus):
    for folder in (corpus / "hosts").glob("*/"):
        _assert_every_toggle_is_planned(read_sysroot(folder))
