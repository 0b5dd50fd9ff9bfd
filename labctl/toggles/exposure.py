"""The vulnerabilities that are open on a host. The plan, the consent and each run's state all get them from `gaps`."""

import re
from collections.abc import Iterable, Mapping

from labctl.model.facts import Facts
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, Parameters, requested_mode
from labctl.toggles.catalogue.prediction import smt_is_active
from labctl.toggles.catalogue.rules import SIBLINGS
from labctl.toggles.cmdline import CommandLine

_WHOLE = ""
_UNPROTECTED = "unprotected"
"""The part that is open where the kernel says `Vulnerable` of a mitigation that is on, mostly for lack of microcode."""


def gaps(facts: Facts, new_modes: Mapping[str, str]) -> tuple[str, ...]:
    """Return a host's open vulnerabilities: `NAME` for a whole vulnerability, and `NAME:PART` for a part of one.

    `new_modes` has the mode of each catalogue row that a profile would change, and of `smt`. If it is empty, the
    result describes the host as it is.
    """
    parameters = parameters_for(facts)
    has_siblings = new_modes["smt"] == "on" if "smt" in new_modes else smt_is_active(facts)
    found = []
    described_files: set[str] = set()
    for parameter in parameters.values():
        if not parameter.protects:
            continue
        names = (parameter.vulnerability, *(file for file in parameter.repeated_in if file in facts.vulnerabilities))
        described_files.update(names)
        for part in _open_parts(parameter, parameters, facts, new_modes):
            if has_siblings or part != SIBLINGS:
                found += [f"{name}:{part}" if part else name for name in names]
    for name, vulnerability in facts.vulnerabilities.items():
        if name not in described_files and vulnerability.state == "vulnerable":
            found.append(name)
    return tuple(found)


def unmitigated(host_gaps: Iterable[str]) -> tuple[str, ...]:
    """Return the vulnerabilities that have gaps, except those that are open only between sibling threads."""
    parts = [gap.partition(":") for gap in host_gaps]
    return tuple(dict.fromkeys(name for name, _, part in parts if part != SIBLINGS))


def _open_parts(
    parameter: KernelParameter, parameters: Parameters, facts: Facts, new_modes: Mapping[str, str]
) -> list[str]:
    """Return the parts of one row's vulnerability that are open, or would be with these modes."""
    status = parameter.read(facts)
    feature_mode = new_modes.get(parameter.needs_feature)
    if status.text.startswith("Not affected") or feature_mode == "off":
        return []
    if _is_wholly_open(parameter, parameters, facts, new_modes):
        return [_WHOLE]
    if status.state == "missing":
        return []
    if feature_mode and status.state == "not_applicable":
        return [_UNPROTECTED]  # Until the feature is on, the host does not show how well it would be protected.

    shown = [gap for gap in parameter.gaps if re.search(gap.pattern, status.text)]
    parts = []
    for gap in parameter.gaps:
        new_mode = new_modes.get(gap.source or parameter.name) if gap.modes else None
        if (new_mode in gap.modes and gap.hosts.matches(facts)) if new_mode else gap in shown:
            parts.append(gap.name)
    is_explained = any(gap.name != SIBLINGS for gap in shown)
    if status.state != "off" and _reads_vulnerable(parameter, facts) and not is_explained:
        parts.append(_UNPROTECTED)
    return parts


def _is_wholly_open(
    parameter: KernelParameter, parameters: Parameters, facts: Facts, new_modes: Mapping[str, str]
) -> bool:
    if parameter.name in new_modes:
        return new_modes[parameter.name] == "off"
    status = parameter.read(facts)
    if parameter.provided_by_parent and re.search(parameter.provided_by_parent, status.text):
        return new_modes.get(parameter.depends_on) == "off"
    if status.state == "hidden" or (status.state == "missing" and parameter.may_be_unlisted(facts)):
        return requested_mode(parameter, parameters, CommandLine.parse(facts.cmdline)) == "off"
    return status.state == "off" or (status.state == "fixed" and _reads_vulnerable(parameter, facts))


def _reads_vulnerable(parameter: KernelParameter, facts: Facts) -> bool:
    report = facts.vulnerabilities.get(parameter.vulnerability)
    return report is not None and report.state == "vulnerable"
