"""Which of a host's mitigations can be measured separately, and which only together."""

import re
from dataclasses import dataclass

from labctl.model.facts import Facts
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import KernelParameter, requested_mode
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine


@dataclass(frozen=True)
class MitigationGroup:
    """Mitigations that are on, and whose cost goes only when all of them are off. Most groups have one member."""

    members: tuple[str, ...]
    """Their toggles, in the catalogue's order."""
    off_toggles: dict[str, str]
    """The toggles that turn the whole group off."""
    goes_off_with: tuple[str, ...]
    """The names of the groups that turn this one off when they are turned off."""

    @property
    def name(self) -> str:
        """The first member."""
        return self.members[0]


def coupled_groups(facts: Facts) -> list[MitigationGroup]:
    """Return the mitigations that are on and can be turned off on a host, grouped by what they share."""
    parameters = parameters_for(facts)
    predictor, line = Predictor(facts), CommandLine.parse(facts.cmdline)
    requested = {name: requested_mode(parameter, parameters, line) for name, parameter in parameters.items()}

    members_by_shared: dict[str, list[KernelParameter]] = {}
    for name, parameter in parameters.items():
        if not parameter.protects or not parameter.read(facts).level:
            continue
        override = predictor.override_of(parameter, {**requested, name: "off"})
        if override and override.mode != "off" and not override.turns_source_off:
            continue  # Another mitigation provides it, at no further cost.
        shared = parameter.shared_mechanism or shared_cost(parameter, facts) or name
        members_by_shared.setdefault(shared, []).append(parameter)

    return [
        MitigationGroup(
            members=tuple(member.name for member in members),
            # Turning off one user of a shared mechanism already turns off the others.
            off_toggles={member.name: "off" for member in (members[:1] if members[0].shared_mechanism else members)},
            goes_off_with=tuple(dict.fromkeys(member.depends_on for member in members if member.depends_on)),
        )
        for members in members_by_shared.values()
    ]


def shared_cost(parameter: KernelParameter, facts: Facts) -> str | None:
    """Return the key of `shared_costs` that a mitigation uses on a host, if any."""
    text = parameter.read(facts).text
    return next((cost for cost, pattern in parameter.shared_costs.items() if re.search(pattern, text)), None)
