"""From a profile's boot toggles to its command line: remove the words that conflict, then add."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from labctl.hosts.facts.read import Facts
from labctl.text import suggestion
from labctl.toggles.boot.cmdline import CommandLine, name_of, normalise, split_arguments
from labctl.toggles.catalogue.lookup import family, parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, is_mitigation_word, mode_by_words
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.planning.records import Expectation, Outcome, ToggleOutcome
from labctl.toggles.planning.resolve import UNSEEN, BootToggleResolver

_GLOBAL_VALUES = {"on": "auto", "force": "auto,nosmt"}


@dataclass(frozen=True)
class BootPlan:
    judgements: Mapping[str, ToggleOutcome]
    line: CommandLine
    kernel: str | None
    expectations: tuple[Expectation, ...]
    effects: Mapping[str, str]
    """The new mode of each switch that would differ from how it was found; also `smt`, `kernel` and `cmdline`."""


def plan_boot(toggles: Mapping[str, str], facts: Facts, survey: Preflight, *, afresh: bool) -> BootPlan:
    switches = parameters_for(facts)
    found = line = CommandLine.parse(facts.cmdline)
    judgements: dict[str, ToggleOutcome] = {}
    kernel = facts.kernel
    if "kernel" in toggles:
        judgements["kernel"], kernel = _judge_kernel(toggles["kernel"], facts, survey)
    other_kernel = kernel != facts.kernel

    overall = _GLOBAL_VALUES.get(toggles.get("mitigations", ""), toggles.get("mitigations"))
    if overall and "no_" in overall and not other_kernel and (survey.attack_vectors is False or family(facts) != "x86"):
        judgements["mitigations"], overall = ("unsupported", "this kernel has no attack-vector controls"), None
    if overall:
        line = _with_overall(line, overall, switches, afresh=afresh)
    judge = BootToggleResolver(facts, line, other_kernel=other_kernel)
    if overall:
        judgements["mitigations"] = _judge_overall(overall, found, line, facts, judge, other_kernel=other_kernel)

    singles = {name: value for name, value in toggles.items() if name not in ("mitigations", "kernel", "cmdline")}
    wishes = judge.wishes(singles)
    judgements.update(wishes.judgements)
    further = split_arguments(toggles.get("cmdline", ""))
    if further:
        judgements["cmdline"] = _judge_words(further, line, [switches[name] for name in wishes.modes], overall)
    if any(outcome == "changes" for outcome, _ in judgements.values()):
        line = _with_modes(line, wishes.modes, switches, judge)
    new_words = bool(further) and judgements["cmdline"][0] == "changes"
    if further and judgements["cmdline"][0] != "unsupported":
        line = _with_words(line, further, switches)
    if not (found.missing_from(line) or line.missing_from(found)):
        line = found

    effects = _effects(found, line, facts, judge)
    effects.update({"kernel": kernel or ""} if other_kernel else {})
    effects.update({"cmdline": " ".join(map(normalise, further))} if new_words else {})
    expectations = (*wishes.modes.values(), *_overall_expectations(overall, found, line, switches, wishes.modes))
    return BootPlan(judgements, line, kernel, expectations, effects)


def _judge_kernel(version: str, facts: Facts, survey: Preflight) -> tuple[ToggleOutcome, str | None]:
    installed = [*survey.boot.kernels] if survey.boot and survey.boot.kernels else None
    known = installed or [facts.kernel or ""]
    matches = [version] if version in known else [it for it in known if re.match(rf"{re.escape(version)}[.+_-]", it)]
    if len(matches) > 1:
        return ("unsupported", f"it could be any of {', '.join(matches)}"), facts.kernel
    if installed and not matches:
        return ("unsupported", f"no such kernel is installed; {suggestion(version, installed)}"), facts.kernel
    if matches == [facts.kernel]:
        return ("no_effect", "it is the running kernel"), facts.kernel
    chosen = matches[0] if matches else version
    return ("changes", f"{chosen} in place of {facts.kernel or 'the running kernel'}"), chosen


def _judge_overall(
    value: str, found: CommandLine, line: CommandLine, facts: Facts, judge: BootToggleResolver, *, other_kernel: bool
) -> ToggleOutcome:
    effects = _effects(found, line, facts, judge)
    by_mode = {mode: [name for name in effects if effects[name] == mode] for mode in effects.values()}
    reasons = [f"turns {mode} {', '.join(names)}" for mode, names in by_mode.items()]
    reasons += ["on the other kernel"] if other_kernel else []
    outcome: Outcome = "changes" if reasons else "no_effect"
    switches = [it for it in parameters_for(facts).values() if it.protects and not it.follows(value)]
    if kept_off := [it.name for it in switches if it.own_mode(line) == "off" and judge.matters(it, "on")]:
        reasons.append(f"other words keep {', '.join(kept_off)} off, and the profile `default` would remove them")
    return outcome, "; ".join(reasons) or "already so, for all that this CPU is affected by"


def _judge_words(
    words: tuple[str, ...], line: CommandLine, set_too: list[KernelParameter], overall: str | None
) -> ToggleOutcome:
    for word in words:
        given = CommandLine((word,)).value("mitigations")
        owner = next((switch.name for switch in set_too if switch.owns(word) or switch.follows(given)), None)
        if owner or (overall and name_of(word) == "mitigations"):
            return "unsupported", f"{word} concerns {owner or 'mitigations'}, which the profile sets too; keep one"
    if all(line.value(name_of(word)) == normalise(word).partition("=")[2] for word in words):
        return "no_effect", "the command line already has these words"
    return "changes", UNSEEN


def _with_overall(
    line: CommandLine, value: str, switches: Mapping[str, KernelParameter], *, afresh: bool
) -> CommandLine:
    def conflicts(word: str) -> bool:
        if afresh:
            return is_mitigation_word(word, switches) or name_of(word) == "l1d_flush"
        owners = [switch for switch in switches.values() if switch.owns(word)]
        keeps_on = any(switch.follows(value) and not switch.turned_off_by(word) for switch in owners)
        return keeps_on or name_of(word) == "mitigations"

    return line.without(conflicts).adding([] if afresh and value == "auto" else [f"mitigations={value}"])


def _with_modes(
    line: CommandLine,
    modes: Mapping[str, Expectation],
    switches: Mapping[str, KernelParameter],
    judge: BootToggleResolver,
) -> CommandLine:
    overall = line.value("mitigations") or ""
    kept = {name for name, wish in modes.items() if wish.mode != "off" and judge.matters(switches[name], wish.mode)}
    if any(switches[name].follows(overall) for name in kept):
        # Kernels disagree on whether a single word overrides `mitigations=`, so that is spelt out instead.
        line = line.without(lambda word: name_of(word) == "mitigations")
        line = line.adding(["mitigations=auto,nosmt"] if "nosmt" in overall else [])
        if "spectre_v2" in kept and "retbleed" in switches and switches["retbleed"].parent:
            kept.add("retbleed")  # turning it off would change the Spectre v2 mode
        for switch in switches.values():
            if switch.follows(overall) and switch.name not in kept and not switch.own_mode(line):
                line = line.adding(switch.modes["off"].words.split())
    for name, wish in modes.items():
        switch = switches[name]
        own = [word for word in line.words + line.for_init if switch.owns(word)]
        if not (wish.mode == "off" and switch.own_mode(line) and all(map(switch.turned_off_by, own))):
            line = line.without(switch.owns).adding(switch.modes[wish.mode].words.split())
    return line


def _with_words(line: CommandLine, words: tuple[str, ...], switches: Mapping[str, KernelParameter]) -> CommandLine:
    """Other names may be repeated on purpose, as `console=` is; where they aren't, the last one wins."""
    new = [word for word in words if line.value(name_of(word)) != normalise(word).partition("=")[2]]
    for switch in switches.values():
        if any(map(switch.owns, new)):
            line = line.without(switch.owns)
    if "mitigations" in map(name_of, new):
        line = line.without(lambda word: name_of(word) == "mitigations")
    return line.adding(new)


def _effects(found: CommandLine, line: CommandLine, facts: Facts, judge: BootToggleResolver) -> dict[str, str]:
    switches = parameters_for(facts)
    effects = {}
    for name, switch in switches.items():
        before, after = (mode_by_words(switch, switches, it) for it in (found, line))
        reading = switch.read(facts)
        if switch.own_mode(line) == "on" and not switch.own_mode(found) and reading.state == "off":
            before = "off"  # it is off by this kernel's default
        if before == after or not judge.matters(switch, after):
            continue
        mode = switch.modes.get(after)
        usual = after in ("on", "usual") and before not in ("usual", "on")
        if usual or not mode or mode.hidden or not switch.shows(after, reading):
            effects[name] = after
    was_off, is_off = (any("nosmt" in word for word in it.words) for it in (found, line))
    if was_off and not is_off and facts.smt in ("off", "forceoff", None):
        effects["smt"] = "on"
    elif is_off and not was_off and facts.smt not in ("off", "forceoff", "notsupported"):
        texts = [it.text for it in facts.vulnerabilities.values()]
        if not texts or any("SMT vulnerable" in text for text in texts):
            effects["smt"] = "off"
    return effects


def _overall_expectations(
    overall: str | None,
    found: CommandLine,
    line: CommandLine,
    switches: Mapping[str, KernelParameter],
    named: Mapping[str, Expectation],
) -> list[Expectation]:
    expectations = []
    for name, switch in switches.items():
        if overall and name not in named:
            before, after = (mode_by_words(switch, switches, it) for it in (found, line))
            if after == "off" and switch.follows(overall) and not switch.survives_all_off:
                expectations.append(Expectation("mitigations", name, "off"))
            elif before == "off" and after != "off" and switch.certain:
                expectations.append(Expectation("mitigations", name, "on"))
    return expectations
