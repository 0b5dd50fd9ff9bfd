"""From a profile's boot toggles to the kernel and the command line to boot, and what those would change."""

import re
from collections.abc import Mapping, Sequence

from labctl.model.facts import Facts
from labctl.model.results import Profile
from labctl.text import suggestion
from labctl.toggles.catalogue.lookup import family, parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, Parameters, requested_mode
from labctl.toggles.cmdline import CommandLine, name_of, normalise, split_arguments
from labctl.toggles.kinds.base import ProfileDraft
from labctl.toggles.kinds.boot.editing import with_extra_arguments, with_mitigations, with_modes
from labctl.toggles.kinds.boot.resolve import CHANGES_UNVERIFIED, BootToggleResolver
from labctl.toggles.plans import ExpectedMode, ToggleOutcome
from labctl.toggles.preflight_result import Preflight

GENERAL_TOGGLES = ("mitigations", "kernel", "cmdline")
"""The boot toggles that stand for no single kernel parameter."""

_MITIGATIONS_SYNONYMS = {"on": "auto", "force": "auto,nosmt"}


def plan_boot(toggles: Mapping[str, str], draft: ProfileDraft) -> None:
    """Plan a profile's boot toggles, in this order: `kernel`, `mitigations`, single parameters, `cmdline`."""
    facts = draft.facts
    parameters = parameters_for(facts)
    found = line = CommandLine.parse(facts.cmdline)
    outcomes: dict[str, ToggleOutcome] = {}

    draft.kernel = facts.kernel
    if "kernel" in toggles:
        outcomes["kernel"], draft.kernel = _choose_kernel(toggles["kernel"], facts, draft.preflight)
    other_kernel = draft.kernel != facts.kernel

    mitigations = toggles.get("mitigations", "")
    mitigations = _MITIGATIONS_SYNONYMS.get(mitigations, mitigations)
    lacks_attack_vectors = draft.preflight.attack_vectors is False or family(facts) != "x86"
    if "no_" in mitigations and lacks_attack_vectors and not other_kernel:
        outcomes["mitigations"] = ToggleOutcome("unsupported", "this kernel has no attack-vector controls")
        mitigations = ""
    if mitigations:
        line = with_mitigations(line, mitigations, parameters, reset_cmdline=_resets_cmdline(draft.profile))
    resolver = BootToggleResolver(facts, line, other_kernel=other_kernel)
    if mitigations:
        outcomes["mitigations"] = _mitigations_outcome(mitigations, line, facts, resolver, other_kernel=other_kernel)

    requested = resolver.resolve({name: value for name, value in toggles.items() if name not in GENERAL_TOGGLES})
    outcomes.update(requested.outcomes)

    extra_arguments = split_arguments(toggles.get("cmdline", ""))
    if extra_arguments:
        set_by_profile = [parameters[name] for name in requested.modes]
        outcomes["cmdline"] = _cmdline_outcome(extra_arguments, line, set_by_profile, mitigations)
    if any(result.outcome == "changes" for result in outcomes.values()):
        line = with_modes(line, requested.modes, parameters, resolver)
    if extra_arguments and outcomes["cmdline"].outcome != "unsupported":
        line = with_extra_arguments(line, extra_arguments, parameters)

    draft.outcomes.update(outcomes)
    draft.removed, draft.added = found.missing_from(line), line.missing_from(found)
    # If only the order differs, the line stays as it was found.
    draft.command_line = line if draft.removed or draft.added else found
    draft.expected_modes.extend(requested.modes.values())
    if mitigations:
        implied = _modes_implied_by(mitigations, found, draft.command_line, parameters)
        draft.expected_modes.extend(expected for expected in implied if expected.parameter not in requested.modes)

    draft.new_modes.update(_changed_modes(draft.command_line, facts, resolver))
    differences = dict(draft.new_modes)
    if other_kernel:
        differences["kernel"] = draft.kernel or ""
    if extra_arguments and outcomes["cmdline"].outcome == "changes":
        differences["cmdline"] = " ".join(map(normalise, extra_arguments))
    draft.differences.update(differences)
    draft.affected.update(_affected_parameters(differences, draft.expected_modes, toggles, parameters))


def _resets_cmdline(profile: Profile) -> bool:
    """Return True if the profile first removes all mitigation arguments, as only `default` and `all-off` do."""
    name_without_number = profile.name.partition("#")[0]
    return name_without_number in ("default", "all-off")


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


def _mitigations_outcome(
    value: str, line: CommandLine, facts: Facts, resolver: BootToggleResolver, *, other_kernel: bool
) -> ToggleOutcome:
    """Return the outcome of a `mitigations` toggle. `line` already has it applied."""
    names_by_mode: dict[str, list[str]] = {}
    for name, mode in _changed_modes(line, facts, resolver).items():
        names_by_mode.setdefault(mode, []).append(name)
    reasons = []
    for mode, names in names_by_mode.items():
        listed = ", ".join(names)
        reasons.append(f"turns {mode} {listed}" if mode in ("on", "off") else f"sets {listed} to {mode}")
    if other_kernel:
        reasons.append("on the other kernel")
    changes_host = bool(reasons)

    staying_off = [
        name
        for name, parameter in parameters_for(facts).items()
        if parameter.protects
        and not parameter.is_off_under(value)
        and parameter.explicit_mode(line) == "off"
        and resolver.can_take_effect(parameter, "on")
    ]
    if staying_off:
        reasons.append(
            f"other kernel parameters keep {', '.join(staying_off)} off; the profile `default` would remove them"
        )
    reason = "; ".join(reasons) or "every mitigation that applies to this CPU is already in this state"
    return ToggleOutcome("changes" if changes_host else "no_effect", reason)


def _cmdline_outcome(
    arguments: Sequence[str], line: CommandLine, set_by_profile: Sequence[KernelParameter], mitigations: str
) -> ToggleOutcome:
    """Return the outcome of a `cmdline` toggle. It may not touch what the profile's other toggles set."""
    for argument in arguments:
        own_mitigations = CommandLine((argument,)).value("mitigations")
        conflicts = [
            parameter.name
            for parameter in set_by_profile
            if parameter.is_set_by(argument) or parameter.is_off_under(own_mitigations)
        ]
        if mitigations and name_of(argument) == "mitigations":
            conflicts.append("mitigations")
        if conflicts:
            reason = f"{argument} affects {conflicts[0]}, which the profile also sets; keep one of them"
            return ToggleOutcome("unsupported", reason)
    if all(map(line.has_in_effect, arguments)):
        return ToggleOutcome("no_effect", "the command line already has these parameters")
    return CHANGES_UNVERIFIED


def _changed_modes(line: CommandLine, facts: Facts, resolver: BootToggleResolver) -> dict[str, str]:
    """Return the new mode of each kernel parameter that booting this line would change, and of `smt`."""
    parameters = parameters_for(facts)
    found = CommandLine.parse(facts.cmdline)
    changed = {}
    for name, parameter in parameters.items():
        before = requested_mode(parameter, parameters, found)
        after = requested_mode(parameter, parameters, line)
        status = parameter.read(facts)
        if parameter.explicit_mode(line) == "on" and not parameter.explicit_mode(found) and status.state == "off":
            before = "off"  # This kernel has it off by default.
        if before == after or not resolver.can_take_effect(parameter, after):
            continue
        # The status text of a special mode also passes for the usual one, so it can't rule out that change.
        returns_to_usual = after in ("on", "default") and before not in ("on", "default")
        is_visible = after in parameter.modes and not parameter.modes[after].hidden
        if returns_to_usual or not is_visible or not parameter.shows_mode(after, status):
            changed[name] = after
    if smt := _changed_smt(found, line, facts):
        changed["smt"] = smt
    return changed


def _changed_smt(found: CommandLine, line: CommandLine, facts: Facts) -> str | None:
    """Return `on` or `off` if adding or removing a `nosmt` option would switch SMT."""
    had_nosmt = any("nosmt" in argument for argument in found.arguments)
    has_nosmt = any("nosmt" in argument for argument in line.arguments)
    if had_nosmt and not has_nosmt and facts.smt in ("off", "forceoff", None):
        return "on"
    if has_nosmt and not had_nosmt and facts.smt not in ("off", "forceoff", "notsupported"):
        texts = [vulnerability.text for vulnerability in facts.vulnerabilities.values()]
        if not texts or any("SMT vulnerable" in text for text in texts):
            return "off"
    return None


def _modes_implied_by(
    mitigations: str, found: CommandLine, line: CommandLine, parameters: Parameters
) -> list[ExpectedMode]:
    """Return the modes that a `mitigations` toggle is certain to bring about."""
    implied = []
    for name, parameter in parameters.items():
        was_off = requested_mode(parameter, parameters, found) == "off"
        is_off = requested_mode(parameter, parameters, line) == "off"
        if is_off and parameter.is_off_under(mitigations) and not parameter.survives_all_off:
            implied.append(ExpectedMode("mitigations", name, "off"))
        elif was_off and not is_off and parameter.on_by_default:
            implied.append(ExpectedMode("mitigations", name, "on"))
    return implied


def _affected_parameters(
    differences: Mapping[str, str], modes: Sequence[ExpectedMode], toggles: Mapping[str, str], parameters: Parameters
) -> set[str]:
    """Return the kernel parameters whose state the boot may change."""
    # Another kernel, the user's own arguments, TSX and `mitigations=` can each change any of them.
    if differences.keys() & {"kernel", "cmdline", "tsx"} or (differences and "mitigations" in toggles):
        return set(parameters)
    affected = {*differences, *(expected.parameter for expected in modes)}
    if "retbleed" in affected:
        affected.add("spectre_v2")
    return affected
