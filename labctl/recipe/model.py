"""A recipe that has been checked whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from labctl.hosts.facts.read import Facts
from labctl.model.results import Profile
from labctl.servers.spec import ServerSpec
from labctl.toggles.profiles import each_profiles, merge_toggles
from labctl.workloads.base import Params
from labctl.workloads.kinds import workload_class


@dataclass(frozen=True)
class Case:
    """A workload with one value for each parameter."""

    name: str
    kind: str
    params: Params
    server: ServerSpec


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    rounds: int
    margin: float
    skip_unsupported: bool
    load_host: str | None
    cases: tuple[Case, ...]
    toggles: Mapping[str, str]
    """In every profile."""
    profiles: tuple[Profile, ...]
    """Without the common toggles. Empty for `--each`, where they depend on the host."""

    def profiles_for(self, facts: Facts) -> tuple[Profile, ...]:
        """The baseline first."""
        own = self.profiles or each_profiles(facts)
        return tuple(Profile(it.name, merge_toggles(self.toggles, it.toggles)) for it in own)

    def to_json(self) -> dict[str, Any]:
        """Holds every default and every file that was read, so that it means the same whatever changes later."""
        cases = [
            {**vars(case), "params": case.params.model_dump(mode="json"), "server": case.server.model_dump(mode="json")}
            for case in self.cases
        ]
        return {**asdict(replace(self, cases=())), "cases": cases}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Recipe":
        cases = tuple(
            Case(
                it["name"],
                it["kind"],
                workload_class(it["kind"]).params_type.model_validate(it["params"]),
                ServerSpec.model_validate(it["server"]),
            )
            for it in data["cases"]
        )
        return cls(**{**data, "cases": cases, "profiles": tuple(Profile(**it) for it in data["profiles"])})
