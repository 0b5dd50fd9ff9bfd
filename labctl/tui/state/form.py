"""An experiment as the user puts it together, and the plan for it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from labctl import paths
from labctl.errors import InputError
from labctl.operations.request import ExperimentRequest
from labctl.recipe.loading import load_recipe, open_document, recipe_text
from labctl.toggles.profiles import BUILT_IN
from labctl.workloads.kinds import workload_class

EACH = "--each"
_FLAGS = ("rounds", "budget", "seed")
_FIRST = ("duration", "warmup", "clients")


@dataclass(frozen=True)
class Parameter:
    key: str
    """As `--set` takes it, or the name of a flag."""
    label: str
    value: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExperimentForm:
    hosts: tuple[str, ...]
    recipe: str = "quick"
    profiles: tuple[str, ...] = ()
    """As `-p` takes them; none for the recipe's own."""
    each: bool = False
    values: Mapping[str, str] = field(default_factory=dict)
    """By `Parameter.key`, as typed."""

    def request(self) -> ExperimentRequest:
        if not self.hosts:
            raise InputError("no host is chosen")
        return ExperimentRequest(
            self.recipe,
            self.hosts,
            () if self.each else self.profiles,
            self.each,
            self._settings(),
            self._whole("rounds"),
            self.values.get("budget"),
            self._whole("seed"),
        )

    def own_profiles(self) -> dict[str, Mapping[str, str]]:
        return {it.name: it.toggles for it in load_recipe(self.recipe, settings=self._settings()).profiles}

    def chosen_profiles(self) -> tuple[str, ...]:
        """The baseline first."""
        return () if self.each else self.profiles or tuple(self.own_profiles())

    def known_profiles(self) -> dict[str, Mapping[str, str]]:
        own = self.own_profiles()
        return own | {name: toggles for name, toggles in BUILT_IN.items() if name not in own}

    def with_profiles(self, names: Sequence[str]) -> "ExperimentForm":
        """A lone profile gets `as-is` as its baseline, as it does on the command line."""
        names = list(dict.fromkeys(names if len(names) > 1 else ["as-is", *names]))
        return replace(self, each=False, profiles=() if names == list(self.own_profiles()) else tuple(names))

    def with_value(self, key: str, value: str) -> "ExperimentForm":
        """An empty value is the recipe's own. Raises InputError for one that the recipe can't have."""
        rival = {"rounds": "budget", "budget": "rounds"}.get(key) if value else None
        values = {name: it for name, it in self.values.items() if name not in (key, rival)}
        draft = replace(self, values=values | ({key: value} if value else {}))
        replace(draft, hosts=ExperimentRequest.hosts).request().load()
        return draft

    def parameters(self) -> list[Parameter]:
        data = open_document(self.recipe, self._settings()).data
        rounds = (
            "" if "budget" in self.values else str(replace(self, hosts=ExperimentRequest.hosts).request().load().rounds)
        )
        found = [Parameter("rounds", "rounds", rounds)]
        workloads = data["workloads"]
        for number, workload in enumerate(workloads, 1):
            fields = workload_class(workload["kind"]).params_type.model_fields
            for name in sorted(fields, key=lambda it: (it not in _FIRST, it not in workload)):
                key, label = f"workloads.{number}.{name}", f"{workload.get('name', workload['kind'])}.{name}"
                default = None if fields[name].is_required() else fields[name].get_default(call_default_factory=True)
                value = _shown(workload.get(name, default))
                names = (name, name) if len(workloads) == 1 else (key, label)
                found.append(Parameter(*names, value, _choices(fields[name].annotation)))
        others = {
            "budget": "",
            "seed": "",
            "margin": data.get("margin", "2%"),
            "skip_unsupported": data.get("skip_unsupported", False),
            "load_host": data.get("load_host"),
            "server.data_dir": data["server"].get("data_dir"),
        }
        found += [Parameter(key, key, _shown(value)) for key, value in others.items()]
        found += [Parameter(key, key, "") for key in self.values if all(key != it.key for it in found)]
        return [replace(it, value=self.values.get(it.key, it.value)) for it in found]

    def save(self, name: str) -> Path:
        """Among the user's recipes. It never replaces a file."""
        if not re.fullmatch(r"\w[\w.-]{0,60}", name):
            raise InputError("give a name of letters, digits, - and _")
        if self.each or "budget" in self.values:
            raise InputError(
                "a recipe can't hold --each or --budget, which depend on the host; copy the command with y"
            )
        path = paths.home() / "recipes" / f"{name.removesuffix('.toml')}.toml"
        if path.stem in paths.named_files("recipes"):
            raise InputError(f"there is a recipe {path.stem!r} already; choose another name")
        text = recipe_text(self.recipe, settings=self._settings(), profiles=self.profiles, rounds=self._whole("rounds"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            # A recipe that names files beside it may not load from its new folder.
            load_recipe(str(path))
        except FileExistsError as error:
            raise InputError(f"{path} exists already; choose another name") from error
        except (OSError, InputError) as error:
            if os.path.exists(path):
                path.unlink()
            raise InputError(f"it can't be saved: {error}") from error
        return path

    def _settings(self) -> tuple[str, ...]:
        return tuple(f"{key}={value}" for key, value in self.values.items() if key not in _FLAGS)

    def _whole(self, key: str) -> int | None:
        text = self.values.get(key)
        if text is not None and not re.fullmatch(r"[0-9]{1,19}", text):
            raise InputError(f"{key} must be a whole number, not {text!r}")
        return None if text is None else int(text)


def _shown(value: object) -> str:
    if value is None or value in ((), {}):
        return ""
    return value if isinstance(value, str) and value.isprintable() and value == value.strip() else _toml(value)


def _toml(value: object) -> str:
    """On one line, as `--set` reads it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _choices(annotation: Any) -> tuple[str, ...]:
    if annotation is bool:
        return "true", "false"
    if get_origin(annotation) is Literal:
        return tuple(map(str, get_args(annotation)))
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))
