"""The `mitigations` toggle, which sets all optional mitigations at once."""

from labctl.toggles.catalogue.hosts import may_predate_mitigations, predates_mitigations
from labctl.toggles.catalogue.lookup import family
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine, name_of
from labctl.toggles.kinds.base import ProfileDraft
from labctl.toggles.kinds.boot.editing import with_mitigations, with_old_mitigations_off
from labctl.toggles.plans import ExpectedMode, ToggleOutcome

SYNONYMS = {"on": "auto", "force": "auto,nosmt"}
SMT_CHANGES = {"off": "turns SMT off, which takes the sibling threads offline", "on": "turns SMT on"}


def plan_mitigations(value: str, draft: ProfileDraft, predictor: Predictor) -> tuple[ToggleOutcome, CommandLine]:
    """Return the toggle's outcome, and the host's command line with the toggle applied."""
    facts, found = predictor.facts, predictor.found
    is_old = may_predate_mitigations(facts.kernel) if predictor.other_kernel else predates_mitigations(facts)
    lacks_attack_vectors = family(facts) != "x86" or (
        draft.preflight.attack_vectors is False and not predictor.other_kernel
    )
    if "no_" in value and (lacks_attack_vectors or is_old):
        return ToggleOutcome("unsupported", "this kernel has no attack-vector controls"), found
    if "nosmt" in value and is_old:
        return ToggleOutcome("unsupported", "this kernel may predate mitigations=, so use smt=off"), found

    # Only `default` and `all-off` first remove all arguments about mitigations.
    resets = draft.profile.name.partition("#")[0] in ("default", "all-off")
    line = with_mitigations(found, value, predictor.parameters, reset_cmdline=resets)
    if is_old and value == "off":
        line = with_old_mitigations_off(line, predictor)
    if is_old and not predictor.other_kernel:
        line = line.without(lambda argument: name_of(argument) == "mitigations")

    result = _outcome(value, line, predictor)
    return result, found if result.outcome == "no_effect" and line.missing_from(found) else line


def implied_modes(value: str, line: CommandLine, predictor: Predictor) -> list[ExpectedMode]:
    """Return the modes that the toggle is certain to bring about. `line` has all of the profile's toggles applied."""
    before, after = predictor.effective_modes(predictor.found), predictor.effective_modes(line)
    changed = predictor.changed_modes(line)
    implied = []
    for name, parameter in predictor.parameters.items():
        mode = after[name]
        asked = "off" if value == "off" and parameter.protects else parameter.mode_under(value)
        if mode == asked == "off":
            if not parameter.survives_all_off:
                implied.append(ExpectedMode("mitigations", name, "off"))
        elif mode == asked and name in changed and parameter.is_weakened_by(value):
            implied.append(ExpectedMode("mitigations", name, mode))
        elif before[name] == "off" and mode != "off" and parameter.on_by_default:
            implied.append(ExpectedMode("mitigations", name, "on"))
    return implied


def _outcome(value: str, line: CommandLine, predictor: Predictor) -> ToggleOutcome:
    changed = predictor.changed_modes(line)
    smt = changed.pop("smt", None)
    names_by_mode: dict[str, list[str]] = {}
    for name, mode in changed.items():
        names_by_mode.setdefault(mode, []).append(name)
    reasons = []
    for mode, names in names_by_mode.items():
        listed = ", ".join(names)
        reasons.append(f"turns {mode} {listed}" if mode in ("on", "off") else f"sets {listed} to {mode}")
    if smt:
        reasons.append(SMT_CHANGES[smt])
    if predictor.other_kernel:
        reasons.append("on the other kernel")
    changes_host = bool(reasons)

    modes = predictor.effective_modes(line)
    staying_off, staying_on = [], []
    for name, parameter in predictor.parameters.items():
        if not parameter.protects or not predictor.can_take_effect(parameter, "on"):
            continue
        if value == "off":
            if modes[name] != "off":
                staying_on.append(name)
        elif not parameter.is_weakened_by(value) and parameter.explicit_mode(line) == "off":
            staying_off.append(name)
    if staying_off:
        reasons.append(
            f"other kernel parameters keep {', '.join(staying_off)} off; the profile `default` would remove them"
        )
    reasons += [f"{name} stays on unless you add {name}=off" for name in staying_on]
    reason = "; ".join(reasons) or "every mitigation that applies to this CPU is already in this state"
    return ToggleOutcome("changes" if changes_host else "no_effect", reason)
