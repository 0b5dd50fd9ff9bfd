"""Checking boot toggles by their effects on the host, and recording which protections it has."""

import re

from labctl.model.facts import Facts
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, is_mitigation_argument, requested_mode
from labctl.toggles.catalogue.prediction import Predictor, smt_is_active
from labctl.toggles.cmdline import CommandLine, describe_difference, normalise, split_arguments
from labctl.toggles.kinds.base import ObservedState
from labctl.toggles.plans import ExpectedMode, ProfilePlan


def boot_mismatches(plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
    """Return a message for each way in which the kernel, its command line or a mitigation is not as planned."""
    parameters = parameters_for(now)
    mismatches = []
    if now.kernel != plan.target.kernel:
        mismatches.append(f"kernel: wanted {plan.target.kernel}, found {now.kernel}")

    wanted_line = CommandLine.parse(found.cmdline if plan.cmdline is None else plan.cmdline)
    if change := describe_difference(wanted_line, CommandLine.parse(now.cmdline)):
        mismatches.append(f"the command line: found it {change}")

    for expected in plan.target.modes:
        parameter = parameters[expected.parameter]
        if _is_met(expected, parameter, now) is False:
            mismatches.append(f"{parameter.name}: wanted {expected.mode}, found {parameter.read(now).text!r}")

    # A profile with an `smt` toggle is checked by that toggle.
    wanted_smt = None if "smt" in plan.in_effect else Predictor(found).changed_smt(wanted_line)
    if wanted_smt == "off" and smt_is_active(now):
        mismatches.append("smt: wanted off, found sibling threads active")
    elif wanted_smt == "on" and now.smt in ("off", "forceoff"):
        mismatches.append(f"smt: wanted on, found smt/control {now.smt}")

    for name in plan.target.unchanged:
        before, after = parameters[name].read(found), parameters[name].read(now)
        if before.level is not None and after.level is not None and bool(before.level) != bool(after.level):
            mismatches.append(f"{name}: wanted it as found, {before.text!r}, found {after.text!r}")
    return mismatches


def observe_boot(plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
    """Add the kernel and every row of the catalogue to the state, and the boot toggles that can't be verified."""
    parameters = parameters_for(now)
    line = CommandLine.parse(now.cmdline)
    state.settings["kernel"] = now.kernel or ""
    for name, parameter in parameters.items():
        status = parameter.read(now)
        if not parameter.protects:
            state.settings[name] = "on" if status.level else "off"
            continue
        state.protections.update(_protections(parameter, now, requested_mode(parameter, parameters, line)))

    for toggle in plan.changing_toggles:
        if toggle.name == "cmdline":
            state.unverified.add("cmdline")
            # The effects of mitigation arguments are among the protections already.
            arguments = split_arguments(toggle.value)
            others = [argument for argument in arguments if not is_mitigation_argument(argument, parameters)]
            if others:
                state.settings["cmdline"] = " ".join(map(normalise, others))
        elif _is_unverified(toggle.name, plan, now):
            state.unverified.add(toggle.name)


def _is_met(expected: ExpectedMode, parameter: KernelParameter, now: Facts) -> bool | None:
    """Return whether the host is in an expected mode, or None if the host does not show that."""
    mode = parameter.modes[expected.mode]
    status = parameter.read(now)
    if status.state == "not_applicable" and not mode.works_if_unaffected:
        return True
    if status.state == "missing":
        if parameter.may_be_unlisted(now):
            return None
        # A kernel that is older than a mitigation does not have it, so only asking for it by name is a failure.
        return None if expected.mode == "off" or expected.toggle == "mitigations" else False
    is_visibly_off = status.state == "off" and parameter.protects
    if status.state == "hidden" or (mode.hidden and not is_visibly_off):
        return None
    if status.state == "fixed":
        # While a mitigation is off, the host does not show that it lacks the microcode to turn it on.
        is_named_on = expected.toggle == parameter.name and expected.mode != "off"
        return not (is_named_on and status.text.startswith("Vulnerable"))
    return parameter.shows_mode(expected.mode, status)


def _is_unverified(toggle: str, plan: ProfilePlan, now: Facts) -> bool:
    """Return True if the host does not show the effect of a toggle."""
    modes = [expected for expected in plan.target.modes if expected.toggle == toggle]
    # A toggle's own parameter comes before those coupled to it. `mitigations` has none, so any effect will do.
    if toggle != "mitigations":
        modes = modes[:1]
    parameters = parameters_for(now)
    return bool(modes) and all(_is_met(expected, parameters[expected.parameter], now) is None for expected in modes)


def _protections(parameter: KernelParameter, now: Facts, line_mode: str) -> dict[str, int]:
    """Return the level of one mitigation, and a 1 for each of its techniques in use, under `NAME:TECHNIQUE`.

    `line_mode`, which the command line asks for, counts only for what the host does not show.
    """
    status = parameter.read(now)
    is_hidden_mode = line_mode in parameter.modes and parameter.modes[line_mode].hidden
    if line_mode in parameter.modes and parameter.modes[line_mode].same_as_on:
        line_mode = "on"
    if is_hidden_mode and line_mode == "force":
        level = 2
    elif status.state == "hidden":
        level = {"off": 0, "force": 2}.get(line_mode, 1)
    elif status.state == "fixed":
        level = int(status.text.startswith("Mitigation"))
    elif status.level is not None:
        level = status.level
    else:
        return {}

    protections = {parameter.name: level}
    for technique, pattern in parameter.techniques.items():
        if level and re.search(pattern, status.text):
            protections[f"{parameter.name}:{technique}"] = 1
    if is_hidden_mode and level == 1:
        protections[f"{parameter.name}:{line_mode}"] = 1
    return protections
