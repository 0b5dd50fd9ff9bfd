"""What a set of profiles would do to a host. Pure: it works as well on a copied tree."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from labctl.hosts.facts.read import Facts
from labctl.model.results import Profile
from labctl.toggles.boot.cmdline import CommandLine
from labctl.toggles.catalogue.lookup import TOGGLES, Toggle, Via, family, parameters_for
from labctl.toggles.planning.boot import BootPlan, plan_boot
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.planning.records import (
    ChangePlan,
    ExpectedState,
    ProfilePlan,
    SettingWrite,
    ToggleOption,
    ToggleOutcome,
    TogglePlan,
)
from labctl.toggles.planning.refusals import boot_warnings, host_refusals
from labctl.toggles.profiles import resets_cmdline
from labctl.toggles.restore.lease import lease_seconds
from labctl.toggles.runtime.debugfs import DEBUG_KNOBS, branch_techniques, debug_values, is_old_rhel, plan_debug_knobs
from labctl.toggles.runtime.prctl import CONTROLS, plan_process_toggle
from labctl.toggles.runtime.settings import BOOT_WORDS, current_value, plan_setting, settings_as_found

Effects = Mapping[str, str]
"""All in which a profile's state would differ from the host as found."""


def plan_changes(
    facts: Facts,
    survey: Preflight,
    profiles: Sequence[Profile],
    *,
    skip_unsupported: bool,
    lease_s: float | None = None,
) -> ChangePlan:
    """Without `lease_s`, the lease is `LABCTL_LEASE` or 30 minutes."""
    facts = survey.merge_into(facts)
    planned = [_plan_profile(profile, facts, survey) for profile in profiles]
    changing = [toggle for plan, _ in planned for toggle in plan.toggles if toggle.outcome == "changes"]
    reboots = any(toggle.via == "boot" for toggle in changing)
    plans = []
    for at, (plan, effects) in enumerate(planned):
        same_as = next((other.name for other, theirs in planned[:at] if theirs == effects), None)
        plan = replace(plan, same_as=same_as)
        plans.append(plan if reboots else replace(plan, cmdline=None, removed=(), added=()))
    turned = {toggle.name for toggle in changing if toggle.via == "runtime"}
    knobs = {write.knob for plan in plans for write in plan.target.writes} if turned else set()
    changes = ChangePlan(
        tuple(plans),
        reboots=reboots,
        changes_host=reboots or bool(turned),
        process_toggles=any(plan.target.process for plan in plans),
        lease_s=lease_s or lease_seconds(),
        written_settings=tuple(sorted(knobs | ({"offline"} if "smt" in knobs else set()))),
    )
    unsupported = [(plan.name, it) for plan in plans for it in plan.toggles if it.outcome == "unsupported"]
    refusals, warnings = host_refusals(facts, survey, changes), boot_warnings(facts, survey) if reboots else []
    for name, toggle in unsupported:
        if skip_unsupported:
            warnings.append(f"{name} goes without {toggle}: {toggle.reason}")
        else:
            where = "" if name == str(toggle) else f" in {name}"
            refusals.append(f"{toggle}{where} is unsupported: {toggle.reason}")
    warnings += [
        f"{it.name} comes to the same state as {it.same_as}, so it measures noise" for it in plans if it.same_as
    ]
    return replace(changes, refusals=tuple(refusals), warnings=tuple(warnings))


def available_toggles(facts: Facts, survey: Preflight) -> list[ToggleOption]:
    """The toggles of this host's architecture, each with the values that are not unsupported there."""
    facts = survey.merge_into(facts)
    switches = parameters_for(facts)
    common = {"mitigations", "kernel", "cmdline", *(DEBUG_KNOBS if family(facts) == "x86" else ())}
    return [
        _offer(toggle, facts, survey)
        for toggle in TOGGLES.values()
        if toggle.via != "boot" or toggle.name in switches or toggle.name in common
    ]


def _way(name: str, facts: Facts, survey: Preflight, beside: Collection[str] = ()) -> Via:
    """A knob in debugfs is passed over where the boot toggles `beside` it decide what it would start from."""
    if name in DEBUG_KNOBS:
        deciding = {"mitigations", "kernel", *(() if name == "pti" else ("spectre_v2", "retbleed"))}
        unseen_but_likely = survey.knobs is None and is_old_rhel(facts) and not debug_values(facts)
        if (name in debug_values(facts) or unseen_but_likely) and deciding.isdisjoint(beside):
            return "runtime"
    return TOGGLES[name].via


def _plan_profile(profile: Profile, facts: Facts, survey: Preflight) -> tuple[ProfilePlan, Effects]:
    ways = {name: _way(name, facts, survey, profile.toggles) for name in profile.toggles}

    def by(way: Via) -> dict[str, str]:
        return {name: value for name, value in profile.toggles.items() if ways[name] == way}

    boot = plan_boot(by("boot"), facts, survey, afresh=resets_cmdline(profile))
    judgements, writes = _plan_runtime(by("runtime"), facts)
    judgements.update(boot.judgements)
    judgements.update(
        {name: plan_process_toggle(name, value, facts, boot.effects) for name, value in by("process").items()}
    )
    process = {name: value for name, value in by("process").items() if judgements[name][0] == "changes"}

    found = CommandLine.parse(facts.cmdline)
    removed, added = found.missing_from(boot.line), boot.line.missing_from(found)
    left_out = {write.knob for write in writes}
    left_out |= {knob for knob, words in BOOT_WORDS.items() if any(re.search(words, it) for it in removed + added)}
    left_out |= {*DEBUG_KNOBS} if "kernel" in boot.effects else set()
    inherited = tuple(write for write in settings_as_found(facts.files) if write.knob not in left_out)
    turned = {
        write.knob: write.value
        for write in writes
        if judgements.get(write.knob, ("changes",))[0] == "changes" and facts.files.get(write.path) != write.value
    }
    effects = {**boot.effects, **turned, **dict.fromkeys(process, "chosen")}
    exposes, closes = _exposure(facts, boot, turned)
    plan = ProfilePlan(
        profile.name,
        tuple(TogglePlan(name, value, ways[name], *judgements[name]) for name, value in profile.toggles.items()),
        str(boot.line),
        removed,
        added,
        exposes,
        closes,
        target=ExpectedState(
            boot.kernel, boot.expectations, _steady(facts, profile, boot, turned), writes, inherited, process
        ),
    )
    return plan, effects


def _plan_runtime(
    toggles: Mapping[str, str], facts: Facts
) -> tuple[dict[str, ToggleOutcome], tuple[SettingWrite, ...]]:
    judgements, writes = plan_debug_knobs({name: toggles[name] for name in toggles if name in DEBUG_KNOBS}, facts)
    for name, value in toggles.items():
        if name not in DEBUG_KNOBS:
            judgements[name], more = plan_setting(name, value, facts)
            writes += more
    return judgements, writes


def _steady(facts: Facts, profile: Profile, boot: BootPlan, turned: Effects) -> tuple[str, ...]:
    if {"kernel", "cmdline", "tsx"} & {*boot.effects} or (boot.effects and "mitigations" in profile.toggles):
        return ()
    moved = {*boot.effects, *turned, *(it.switch for it in boot.expectations)}
    if {"ibrs", "retpoline", "retbleed"} & moved:
        moved.add("spectre_v2")
    return tuple(name for name, switch in parameters_for(facts).items() if not {name, switch.parent} & moved)


def _exposure(facts: Facts, boot: BootPlan, turned: Effects) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The vulnerabilities that a profile opens, and those that it closes."""
    modes = dict(boot.effects)
    if "pti" in turned:
        modes["pti"] = "off" if turned["pti"] == "0" else "on"
    if {"ibrs", "retpoline"} & {*turned}:
        after = {**debug_values(facts), **turned}
        modes["spectre_v2"] = "off" if after.get("ibrs", "0") == after.get("retpoline", "0") == "0" else "on"
    switches = parameters_for(facts)
    on_ibrs = "retbleed" in switches and switches["retbleed"].read(facts).text == "Mitigation: IBRS"
    if on_ibrs and modes.get("spectre_v2", "").startswith("retpoline"):
        modes.setdefault("retbleed", "off")
    exposes, closes = [], []
    for name, switch in switches.items():
        reading = switch.read(facts)
        if name in modes and switch.protects and not reading.text.startswith("Not affected"):
            if modes[name] == "off" and reading.state != "off":
                exposes.append(switch.exposes)
            elif modes[name] != "off" and reading.state == "off":
                closes.append(switch.exposes)
    smt = turned.get("smt") or modes.get("smt")
    for name, vulnerability in facts.vulnerabilities.items():
        if smt == "on" and "SMT disabled" in vulnerability.text and name not in exposes:
            exposes.append(name)
        elif smt == "off" and "SMT vulnerable" in vulnerability.text and name not in exposes + closes:
            closes.append(name)
    return tuple(exposes), tuple(closes)


def _offer(toggle: Toggle, facts: Facts, survey: Preflight) -> ToggleOption:
    name = toggle.name
    candidates = {
        "kernel": tuple(survey.boot.kernels if survey.boot else ()),
        "governor": tuple(" ".join(it for path, it in facts.files.items() if "available_gov" in path).split()),
        "hugepages": ("off", "128MB", "1GB", "8GB"),
        "cmdline": ("labctl_example",),
    }.get(name) or toggle.values
    plans = [plan_changes(facts, survey, [Profile(name, {name: it})], skip_unsupported=True) for it in candidates]
    toggles = [plan.profiles[0].toggles[0] for plan in plans]
    changing = [plan for plan, it in zip(plans, toggles, strict=True) if it.outcome == "changes"]
    if changing:
        reason = next(iter(changing[0].refusals), "")
    else:
        refused = [it.reason for it in toggles if it.outcome == "unsupported"]
        reason = next(iter(refused or [it.reason for it in toggles]), "no other kernel is known")
    values = () if name == "cmdline" else tuple(it.value for it in toggles if it.outcome != "unsupported")
    return ToggleOption(
        name, values, _way(name, facts, survey), not reason, reason, toggle.summary, _current(name, facts)
    )


def _current(name: str, facts: Facts) -> str | None:
    if name in CONTROLS:
        line = CONTROLS[name].ordinary(facts)
        return None if line in (None, CONTROLS[name].not_affected) else "on" if CONTROLS[name].hardened(line) else "off"
    if TOGGLES[name].via == "runtime":
        return current_value(name, facts)
    if switch := parameters_for(facts).get(name):
        return {"off": "off", "on": "on", "strong": "force"}.get(switch.read(facts).state)
    if name in branch_techniques(facts):
        return "on" if branch_techniques(facts)[name] else "off"
    overall = CommandLine.parse(facts.cmdline).value("mitigations") or ("auto" if facts.cmdline else None)
    return {"kernel": facts.kernel, "mitigations": overall}.get(name)
