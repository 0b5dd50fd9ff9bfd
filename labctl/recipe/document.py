"""A recipe's TOML before it is checked: finding it, evening out its spelling, and `--set`."""

import datetime
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl import paths
from labctl.errors import InputError
from labctl.files import LiteralFloat, fold_key, fold_keys, read_toml
from labctl.paths import expanded
from labctl.text import suggestion
from labctl.toggles.profiles import BUILT_IN
from labctl.workloads.kinds import KINDS, workload_class

SERVERS = ("postgresql", "valkey")
PLAIN_KEYS = ("description", "rounds", "margin", "skip_unsupported", "load_host")
_TABLES = ("server", "toggles", "workloads", "profiles")


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    """Has all four tables, with keys in lower case, and a known `kind` in each workload."""

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}: {key}: {problem}")


def find_recipe(name: str) -> Path:
    """A name from `labctl recipes`, or a path."""
    known = paths.named_files("recipes")
    if found := known.get(name) or known.get(name.strip().lower()):
        return found
    path = expanded(name)
    if "/" in name or path.suffix.lower() == ".toml" or path.is_file():
        return path
    raise InputError(f"there is no recipe {name!r}; {suggestion(name, known)}")


def read_document(path: Path) -> Document:
    document = Document(path, fold_keys(read_toml(path), str(path)))
    data = document.data
    for key in data.keys() - {*PLAIN_KEYS, *_TABLES}:
        raise document.error(key, f"unknown key; {suggestion(key, PLAIN_KEYS + _TABLES)}")

    def table(value: object, key: str, *, fold: bool = True) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise document.error(key, f"must be a table, not {value!r}")
        return fold_keys(value, f"{path}: {key}") if fold else value

    data["toggles"] = table(data.get("toggles", {}), "toggles")
    data["server"] = table(data.get("server", {}), "server")
    for name in data["server"].keys() & SERVERS:
        data["server"][name] = table(data["server"][name], f"server.{name}")

    profiles, data["profiles"] = table(data.get("profiles", {}), "profiles", fold=False), {}
    for written, toggles in profiles.items():
        name = built_in_name(written) or written.strip()
        if not name or name in data["profiles"]:
            raise document.error(f"profiles.{written}", "each profile needs a name of its own")
        data["profiles"][name] = table(toggles, f"profiles.{name}")

    workloads = data.get("workloads")
    workloads = [workloads] if isinstance(workloads, dict) else workloads
    if not workloads or not isinstance(workloads, list):
        raise document.error("workloads", 'there is none; add [[workloads]] with, say, kind = "pgbench"')
    data["workloads"] = [table(it, f"workloads.{number}") for number, it in enumerate(workloads, 1)]
    for number, workload in enumerate(data["workloads"], 1):
        kind = workload["kind"] = str(workload.get("kind", "")).strip().lower()
        if kind not in KINDS:
            problem = f"{kind!r} is unknown" if kind else "missing"
            raise document.error(f"workloads.{number}.kind", f"{problem}; {suggestion(kind, KINDS)}")
    return document


def built_in_name(text: str) -> str | None:
    name = text.strip().lower().replace("_", "-")
    return name if name in BUILT_IN else None


def apply_setting(document: Document, setting: str) -> None:
    """One `--set KEY=VALUE`."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not key or not equals:
        raise InputError(f"--set {setting}: write KEY=VALUE, such as duration=30s")
    data, value = document.data, _value(text)
    first, _, rest = key.partition(".")
    first = fold_key(first)
    middle, _, last = rest.rpartition(".")
    try:
        if not rest and first in PLAIN_KEYS:
            data[first] = value
        elif not rest:
            _set_parameter(data["workloads"], first, value)
        elif first == "workloads" and middle:
            _set_parameter(_workloads_called(data["workloads"], middle), fold_key(last), value)
        elif first == "profiles" and middle:
            name = built_in_name(middle) or middle
            if name not in data["profiles"]:
                raise ValueError(f"the recipe has no profile {name!r}; {suggestion(name, data['profiles'])}")
            data["profiles"][name][fold_key(last)] = value
        elif first == "toggles" and not middle:
            data["toggles"][fold_key(last)] = value
        elif first == "server":
            _set_server(data["server"], rest, value)
        else:
            raise ValueError("a dotted key is server.KEY, toggles.TOGGLE, profiles.NAME.TOGGLE or workloads.NAME.KEY")
    except ValueError as error:
        raise InputError(f"--set {key}: {error}") from error


def _value(text: str) -> Any:
    try:
        parsed = tomllib.loads(f"value = {text}", parse_float=LiteralFloat)
    except (ValueError, RecursionError):
        return text
    value = parsed["value"]
    commented = "#" in text and not isinstance(value, str | list | dict)
    return text if len(parsed) > 1 or commented or isinstance(value, datetime.date | datetime.time) else value


def _set_parameter(workloads: list[dict[str, Any]], key: str, value: Any) -> None:
    types = [workload_class(it["kind"]).params_type for it in workloads]
    if not any(key in it.model_fields for it in types):
        known = {name for it in types for name in it.model_fields}
        raise ValueError(f"no workload of this recipe has that parameter; {suggestion(key, known)}")
    for workload, params_type in zip(workloads, types, strict=True):
        if key in params_type.model_fields:
            workload.pop(params_type.displaces.get(key, key), None)
            workload[key] = value


def _workloads_called(workloads: list[dict[str, Any]], name: str) -> list[dict[str, Any]]:
    names = [str(it.get("name", it["kind"])) for it in workloads]
    found = [it for number, it in enumerate(workloads, 1) if name in (names[number - 1], it["kind"], str(number))]
    if not found:
        raise ValueError(f"the recipe has no workload {name!r}; {suggestion(name, set(names))}")
    return found


def _set_server(server: dict[str, Any], key: str, value: Any) -> None:
    first, _, rest = key.partition(".")
    first = fold_key(first)
    if not rest:
        server[first] = value
    elif first not in (*SERVERS, "settings") or not isinstance(server.setdefault(first, {}), dict):
        raise ValueError(f"server.{first} has no keys below it")
    elif first == "settings":
        server[first][rest] = value
    else:
        _set_server(server[first], rest, value)
