"""Whether a host is in the state that was asked for, judged by effects, and what that state is. Pure."""

import re
from collections.abc import Mapping

from labctl.hosts.facts.read import Facts
from labctl.model.results import HostState
from labctl.toggles.boot.cmdline import CommandLine, difference, normalise, split_arguments
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, is_mitigation_word, mode_by_words
from labctl.toggles.planning.records import Expectation, ProfilePlan
from labctl.toggles.runtime.debugfs import debug_values
from labctl.toggles.runtime.prctl import CONTROLS
from labctl.toggles.runtime.settings import current_value, setting_mismatches

_SMT_GAPS = ("l1tf", "mds", "tsx_async_abort", "mmio_stale_data")


def mismatches(plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
    """Wanted against found, for each way in which the host is not what the profile's name would claim."""
    target, switches = plan.target, parameters_for(now)
    wrong = []
    if now.kernel != target.kernel:
        wrong.append(f"kernel: wanted {target.kernel}, found {now.kernel}")
    wanted = CommandLine.parse(found.cmdline if plan.cmdline is None else plan.cmdline)
    if words := difference(wanted, CommandLine.parse(now.cmdline)):
        wrong.append(f"the command line: found it {words}")
    for it in target.expectations:
        if _holds(it, switches[it.switch], now) is False:
            wrong.append(f"{it.switch}: wanted {it.mode}, found {switches[it.switch].read(now).text!r}")
    if "nosmt" in (wanted.value("mitigations") or ""):
        gaps = [name for name in _SMT_GAPS if name in now.vulnerabilities]
        if any("SMT vulnerable" in now.vulnerabilities[name].text for name in gaps):
            wrong.append("smt: wanted off, found sibling threads active")
    for name in target.steady:
        before, after = switches[name].read(found), switches[name].read(now)
        if before.level is not None and after.level is not None and bool(before.level) != bool(after.level):
            wrong.append(f"{name}: wanted it as found, {before.text!r}, found {after.text!r}")
    return wrong + setting_mismatches(target.writes, now.files, required=True)


def host_state(plan: ProfilePlan, now: Facts) -> HostState:
    """From what the host shows. Only where it shows nothing do the words of its command line count."""
    line, switches = CommandLine.parse(now.cmdline), parameters_for(now)
    protections: dict[str, int] = {}
    settings = {"kernel": now.kernel or ""}
    exposed = [name for name, it in now.vulnerabilities.items() if it.state == "vulnerable"]
    for name, switch in switches.items():
        reading, asked = switch.read(now), mode_by_words(switch, switches, line)
        if not switch.protects:
            settings[name] = "on" if reading.level else "off"
            continue
        protections.update(_protections(switch, now, asked))
        if reading.state == "off" and switch.exposes not in exposed:
            exposed.append(switch.exposes)
    knobs = debug_values(now).items()
    protections.update({name: 2 if (name, value) == ("ibrs", "2") else int(value != "0") for name, value in knobs})
    protections["nosmt"] = int(now.smt in ("off", "forceoff"))
    for name, control in CONTROLS.items():
        chosen = plan.target.process.get(name)
        protections[name] = int(chosen != "off" if chosen else control.hardened(control.ordinary(now)))
    settings.update(
        {name: it for name in ("thp", "hugepages", "governor", "turbo") if (it := current_value(name, now))}
    )
    if any(it.name == "cmdline" and it.outcome == "changes" for it in plan.toggles):
        # What a mitigation's word does is among the protections already.
        words = [it for it in split_arguments(plan.in_effect["cmdline"]) if not is_mitigation_word(it, switches)]
        settings.update({"cmdline": " ".join(map(normalise, words))} if words else {})
    return HostState(
        toggles=plan.in_effect,
        protections=protections,
        settings=settings,
        vulnerabilities={name: it.text for name, it in now.vulnerabilities.items()},
        exposed=tuple(exposed),
        kernel=now.kernel or "",
        cmdline=str(line),
        unverified=_unverified(plan, switches, now),
    )


def visible_levels(facts: Facts) -> dict[str, int]:
    readings = {name: switch.read(facts).level for name, switch in parameters_for(facts).items() if switch.protects}
    return {name: level for name, level in readings.items() if level is not None}


def _holds(expectation: Expectation, switch: KernelParameter, now: Facts) -> bool | None:
    """None where it can't be told."""
    mode, reading = switch.modes[expectation.mode], switch.read(now)
    if reading.state == "not_applicable" and not mode.anywhere:
        return True
    if reading.state == "missing":
        # A kernel that has never heard of a mitigation does not have it.
        return None if expectation.mode == "off" or expectation.toggle == "mitigations" else False
    if reading.state == "hidden" or (mode.hidden and (reading.state != "off" or not switch.protects)):
        return None
    if reading.state == "fixed":
        return True  # planning lets through only what asks nothing of it
    return switch.shows(expectation.mode, reading)


def _protections(switch: KernelParameter, now: Facts, asked: str) -> dict[str, int]:
    reading, mode = switch.read(now), switch.modes.get(asked)
    level = reading.level
    if reading.state == "hidden":
        level = {"off": 0, "force": 2}.get(asked, 1)
    elif reading.state == "fixed":
        level = int(reading.text.startswith("Mitigation"))
    if mode and mode.hidden and asked == "force":
        level = 2
    if level is None:
        return {}
    parts = [part for part, pattern in switch.parts.items() if level and re.search(pattern, reading.text)]
    parts += [asked] if mode and mode.hidden and level == 1 else []
    return {switch.name: level, **{f"{switch.name}:{part}": 1 for part in parts}}


def _unverified(plan: ProfilePlan, switches: Mapping[str, KernelParameter], now: Facts) -> tuple[str, ...]:
    unverified = []
    for toggle in plan.toggles:
        results = [_holds(it, switches[it.switch], now) for it in plan.target.expectations if it.toggle == toggle.name]
        if toggle.name in CONTROLS:
            unseen = CONTROLS[toggle.name].line not in now.speculation
        else:
            unseen = toggle.name == "cmdline" or (bool(results) and _own_unseen(toggle.name, results))
        if unseen and toggle.outcome == "changes":
            unverified.append(toggle.name)
    return tuple(unverified)


def _own_unseen(toggle: str, results: list[bool | None]) -> bool:
    """A toggle's own switch comes first. `mitigations` has none, and counts as seen if any of its effects is."""
    return all(result is None for result in results) if toggle == "mitigations" else results[0] is None
