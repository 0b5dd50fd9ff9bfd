"""What a user asks for, from the command line or the TUI."""

import shlex
from dataclasses import dataclass

from labctl.errors import InputError
from labctl.hosts.login import LOCAL
from labctl.recipe.loading import load_recipe
from labctl.recipe.model import Recipe
from labctl.units import parse_duration


@dataclass(frozen=True)
class ExperimentRequest:
    recipe: str
    """A name or a path."""
    hosts: tuple[str, ...] = (LOCAL,)
    profiles: tuple[str, ...] = ()
    each: bool = False
    settings: tuple[str, ...] = ()
    """Each is `KEY=VALUE`."""
    rounds: int | None = None
    budget: str | None = None
    seed: int | None = None

    def load(self) -> Recipe:
        if self.rounds is not None and self.budget is not None:
            raise InputError("--budget works out the rounds; leave out either it or --rounds")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must be from 0 to {2**63 - 1}")
        self.budget_s()
        return load_recipe(
            self.recipe, settings=self.settings, profiles=self.profiles, each=self.each, rounds=self.rounds
        )

    def budget_s(self) -> float | None:
        try:
            return None if self.budget is None else parse_duration(self.budget)
        except ValueError as error:
            raise InputError(f"--budget: {error}") from error

    def command(self) -> str:
        """The equal `labctl run` line."""
        words = ["labctl", "run", self.recipe]
        repeated = {"-H": () if self.hosts == (LOCAL,) else self.hosts, "-p": self.profiles, "--set": self.settings}
        for flag, values in repeated.items():
            words += [word for value in values for word in (flag, value)]
        words += ["--each"] if self.each else []
        for flag, value in {"--rounds": self.rounds, "--budget": self.budget, "--seed": self.seed}.items():
            words += [] if value is None else [flag, str(value)]
        return shlex.join(words)
