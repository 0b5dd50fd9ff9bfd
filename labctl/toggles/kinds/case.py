"""Server and workload toggles, which change how a case is run and leave the host alone.

Their values are checked against the recipe's cases in `labctl.recipe.case_toggles`, and verified in each run.
"""

from collections.abc import Mapping

from labctl.files import fold_key
from labctl.masking import secrets_in
from labctl.model.facts import Facts
from labctl.model.workload_kinds import SERVER_KINDS
from labctl.text import value_text
from labctl.toggles.kinds.base import ObservedState, ProfileDraft, RawValue, Toggle, ToggleKind, by_name
from labctl.toggles.names import member_of
from labctl.toggles.plans import ProfilePlan, ToggleOutcome
from labctl.toggles.preflight_result import Preflight


class _CaseKind(ToggleKind):
    """Toggles that take any one line of text, and that every host supports."""

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        text = value_text(value).strip()
        if not text.isprintable():
            raise ValueError(f"{toggle.name} contains a line break or a control character; write it on one line")
        return text

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        for name, value in toggles.items():
            draft.outcomes[name] = ToggleOutcome("changes", "")
            draft.differences[name] = value

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        """Add nothing, since no server runs yet. Each run adds what it finds to its own state."""

    def choices(self, facts: Facts, preflight: Preflight) -> dict[str, tuple[str, ...]]:
        return {}


class ServerToggles(_CaseKind):
    """The `server.KEY` toggles, which set keys of `[server]`. `server.valkey.KEY` is only for that kind of server."""

    via = "server"
    toggles = by_name(
        Toggle("server.version", via, "The version of labctl's server", free_form="a version, such as `17`"),
        Toggle("server.programs", via, "Another build of the server", free_form="a folder on the host"),
        Toggle("server.cpus", via, "Pins the server", free_form="a list of CPUs, such as `0-3,8`"),
    )

    def find(self, name: str) -> Toggle | None:
        for table in ("server", *(f"server.{kind}" for kind in SERVER_KINDS)):
            if setting := member_of(f"{table}.settings", name):
                return Toggle(f"{table}.settings.{setting}", self.via, "A setting of labctl's server")
            key = fold_key(member_of(table, name) or "")
            if toggle := self.toggles.get(f"server.{key}"):
                return Toggle(f"{table}.{key}", self.via, toggle.summary)
        return None


class WorkloadToggles(_CaseKind):
    """The `workload.KEY` toggles, which set keys of `[[workloads]]`, or a table's entry as in `workload.env.NAME`."""

    via = "workload"

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        variable = member_of("workload.env", toggle.name)
        if variable and secrets_in(variable, value):
            raise ValueError(
                f"{toggle.name} holds a secret, and every report shows a profile's toggles; "
                "put the secret in the workload's `env`, and have the profile set a variable that chooses it"
            )
        return super().parse(toggle, value)

    def find(self, name: str) -> Toggle | None:
        if member := member_of("workload", name):
            key, dot, entry = member.partition(".")
            return Toggle(f"workload.{fold_key(key)}{dot}{entry}", self.via, "A parameter of the workloads")
        return None
