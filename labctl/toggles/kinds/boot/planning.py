"""From a profile's boot toggles to the kernel and the command line to boot, and what those would change."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from labctl.model.facts import Facts
from labctl.text import suggestion
from labctl.toggles.catalogue.parameters import KernelParameter, Parameters
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine, name_of, normalise, split_arguments
from labctl.toggles.kinds.base import ProfileDraft
from labctl.toggles.kinds.boot.all_mitigations import SMT_CHANGES, SYNONYMS, implied_modes, plan_mitigations
from labctl.toggles.kinds.boot.editing import with_extra_arguments, with_modes
from labctl.toggles.kinds.boot.resolve import CHANGES_UNVERIFIED, BootToggleResolver, RequestedModes
from labctl.toggles.plans import ExpectedMode, ToggleOutcome
from labctl.toggles.preflight_result import Preflight

GENERAL_TOGGLES = ("mitigations", "kernel", "cmdline")
"""The boot toggles that stand for no single kernel parameter."""


def plan_boot(toggles: Mapping[str, str], draft: ProfileDraft) -> None:
    """Plan a profile's boot toggles, in this order: `kernel`, `mitigations`, single parameters, `cmdline`."""
    facts, outcomes = draft.facts, draft.outcomes
    draft.kernel = facts.kernel
    if "kernel" in toggles:
        outcomes["kernel"], draft.kernel = _choose_kernel(toggles["kernel"], facts, draft.preflight)
    predictor = Predictor(replace(facts, kernel=draft.kernel), other_kernel=draft.kernel != facts.kernel)
    parameters = predictor.parameters
    found = line = predictor.found

    mitigations = toggles.get("mitigations", "")
    if mitigations := SYNONYMS.get(mitigations, mitigations):
        outcomes["mitigations"], line = plan_mitigations(mitigations, draft, predictor)
        if outcomes["mitigations"].outcome == "unsupported":
            mitigations = ""

    single_toggles = {name: value for name, value in toggles.items() if name not in GENERAL_TOGGLES}
    requested = BootToggleResolver(predictor, line).resolve(single_toggles)
    _note_smt_changes(requested, line, predictor, keeps_smt_on=draft.profile.toggles.get("smt") == "on")
    line = _with_needed_modes(line, requested, predictor)
    outcomes.update(requested.outcomes)
    if mitigations and requested.modes and not predictor.other_kernel and not predictor.changed_modes(line):
        # The single toggles take back all that `mitigations` would change.
        line = found
        for name in ("mitigations", *single_toggles):
            if outcomes[name].outcome == "changes":
                outcomes[name] = ToggleOutcome("no_effect", "together, the profile's toggles leave the host as it is")

    extra_arguments = split_arguments(toggles.get("cmdline", ""))
    if extra_arguments:
        set_by_profile = [parameters[name] for name in requested.modes]
        outcomes["cmdline"] = _cmdline_outcome(extra_arguments, line, set_by_profile, mitigations)
        if outcomes["cmdline"].outcome != "unsupported":
            line = with_extra_arguments(line, extra_arguments, parameters)

    draft.removed, draft.added = found.missing_from(line), line.missing_from(found)
    # If only the order differs, the line stays as it was found.
    draft.command_line = line if draft.removed or draft.added else found
    draft.expected_modes.extend(requested.modes.values())
    if mitigations:
        implied = implied_modes(mitigations, draft.command_line, predictor)
        draft.expected_modes.extend(expected for expected in implied if expected.parameter not in requested.modes)

    differences = predictor.changed_modes(draft.command_line)
    draft.new_modes.update(differences)
    if predictor.other_kernel:
        differences["kernel"] = draft.kernel or ""
    if extra_arguments and outcomes["cmdline"].outcome == "changes":
        differences["cmdline"] = " ".join(map(normalise, extra_arguments))
    draft.differences.update(differences)
    draft.affected.update(_affected_parameters(differences, draft.expected_modes, toggles, parameters))


def _note_smt_changes(
    requested: RequestedModes, line: CommandLine, predictor: Predictor, *, keeps_smt_on: bool
) -> None:
    """Say so in the outcome of each toggle that switches SMT, which is a change even if nothing else is."""
    smt = predictor.changed_smt(with_modes(line, requested.modes, predictor))
    for name, expected in requested.modes.items():
        parameter, toggle = predictor.parameters[name], expected.toggle
        # The mode that is the cause: the new one if SMT goes off, and the one that it replaces if SMT comes on.
        mode = expected.mode if smt == "off" else parameter.explicit_mode(line) or "on"
        if not smt or not predictor.mode_turns_smt_off(parameter, mode):
            continue
        if smt == "off" and keeps_smt_on:
            requested.drop(toggle, ToggleOutcome("unsupported", "it turns SMT off, but the profile has smt=on"))
        elif requested.outcomes[toggle].outcome == "changes":
            requested.add_note(toggle, SMT_CHANGES[smt])
        else:
            requested.outcomes[toggle] = ToggleOutcome("changes", SMT_CHANGES[smt])


def _with_needed_modes(line: CommandLine, requested: RequestedModes, predictor: Predictor) -> CommandLine:
    """Return the line with the arguments of the toggles that change something, and with no others.

    A toggle that has no effect alone is needed after all if the profile's other toggles would undo it. Its outcome
    then becomes `changes`.
    """
    left_out: list[str] = []
    needed = with_modes(line, requested.modes, predictor)
    for toggle, result in requested.outcomes.items():
        if result.outcome != "no_effect":
            continue
        without = with_modes(line, requested.modes_without(*left_out, toggle), predictor)
        if without == needed:
            left_out.append(toggle)
        elif predictor.other_kernel and any(
            expected.toggle == toggle and predictor.can_take_effect(predictor.parameters[name], expected.mode)
            for name, expected in requested.modes.items()
        ):
            requested.outcomes[toggle] = ToggleOutcome("changes", "it is set for the other kernel too")
        elif predictor.changed_modes(without) != predictor.changed_modes(needed):
            requested.outcomes[toggle] = ToggleOutcome("changes", "the other kernel parameters would change it")
        else:
            left_out.append(toggle)
            needed = without
    return needed


def _choose_kernel(version: str, facts: Facts, preflight: Preflight) -> tuple[ToggleOutcome, str | None]:
    """Return the outcome of a `kernel` toggle, and the kernel to boot. `version` may be the start of a version."""
    installed = list(preflight.boot.kernels) if preflight.boot else []
    known = installed or [facts.kernel or ""]
    if version in known:
        matches = [version]
    else:
        matches = [kernel for kernel in known if re.match(rf"{re.escape(version)}[.+_-]", kernel)]
    if len(matches) > 1:
        return ToggleOutcome("unsupported", f"it could be any of {', '.join(matches)}"), facts.kernel
    if installed and not matches:
        reason = f"no such kernel is installed; {suggestion(version, installed)}"
        return ToggleOutcome("unsupported", reason), facts.kernel
    if matches == [facts.kernel]:
        return ToggleOutcome("no_effect", "it is the running kernel"), facts.kernel
    chosen = matches[0] if matches else version
    return ToggleOutcome("changes", f"{chosen} in place of {facts.kernel or 'the running kernel'}"), chosen


def _cmdline_outcome(
    arguments: Sequence[str], line: CommandLine, set_by_profile: Sequence[KernelParameter], mitigations: str
) -> ToggleOutcome:
    """Return the outcome of a `cmdline` toggle. It may not touch what the profile's other toggles set."""
    for argument in arguments:
        own_mitigations = CommandLine((argument,)).value("mitigations")
        conflicts = [
            parameter.name
            for parameter in set_by_profile
            if parameter.is_set_by(argument) or parameter.is_weakened_by(own_mitigations)
        ]
        if mitigations and name_of(argument) == "mitigations":
            conflicts.append("mitigations")
        if conflicts:
            reason = f"{argument} affects {conflicts[0]}, which the profile also sets; keep one of them"
            return ToggleOutcome("unsupported", reason)
    if all(map(line.has_in_effect, arguments)):
        return ToggleOutcome("no_effect", "the command line already has these parameters")
    return CHANGES_UNVERIFIED


def _affected_parameters(
    differences: Mapping[str, str], modes: Sequence[ExpectedMode], toggles: Mapping[str, str], parameters: Parameters
) -> set[str]:
    """Return the kernel parameters whose state the boot may change."""
    # Another kernel, the user's own arguments, TSX and `mitigations=` can each change any of them.
    if differences.keys() & {"kernel", "cmdline", "tsx"} or (differences and "mitigations" in toggles):
        return set(parameters)
    affected = {*differences, *(expected.parameter for expected in modes)}
    return affected | {
        name
        for name, parameter in parameters.items()
        if any(override.source in affected for override in parameter.overrides)
    }
