"""Applying `--set KEY=VALUE` to a recipe before it is validated."""

import datetime
from pathlib import Path
from typing import Any

from labctl.errors import InputError
from labctl.files import NESTING_LIMIT, InvalidToml, fold_key, parse_toml
from labctl.model.workload_kinds import SERVER_KINDS
from labctl.recipe.document import PLAIN_KEYS, Document, Table, built_in_name
from labctl.recipe.typed_paths import find_typed_paths
from labctl.text import suggestion
from labctl.toggles.names import dotted_items
from labctl.workloads.kinds import workload_class


def apply_override(document: Document, override: str) -> None:
    """Change the document as one `--set KEY=VALUE` asks. Raise InputError if the recipe has no place for the key."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not key or not equals:
        raise InputError(f"--set {override}: write KEY=VALUE, such as duration=30s")
    if key.count(".") >= NESTING_LIMIT:
        raise InputError(f"--set {key[:40]}...: nested more than {NESTING_LIMIT} deep")
    try:
        _set_key(document, key, _parse_value(text, f"--set {key}"))
    except ValueError as error:
        raise InputError(f"--set {key}: {error}") from error


def _parse_value(text: str, source: str) -> Any:
    """Return the text as a TOML value, or as it is if it is not just one value that a recipe could use."""
    try:
        parsed = parse_toml(f"value = {text}", source)
    except InvalidToml:
        return text
    except InputError:
        if text.startswith(("[", "{")):
            raise
        return text
    value = parsed["value"]
    has_further_keys = len(parsed) > 1
    has_comment = "#" in text and not isinstance(value, str | list | dict)
    if has_further_keys or has_comment or isinstance(value, datetime.date | datetime.time):
        return text
    return value


def _set_key(document: Document, key: str, value: Any) -> None:
    data, folder = document.data, document.path.parent
    section, _, rest = key.partition(".")
    section = fold_key(section)
    # The name of a workload may itself contain dots.
    name, _, last_part = rest.rpartition(".")
    if not rest and section in PLAIN_KEYS:
        data[section] = value
    elif not rest:
        _set_parameter(data["workloads"], section, value, folder)
    elif section == "workloads" and name:
        _set_parameter(_select_workloads(data["workloads"], name), fold_key(last_part), value, folder)
    elif section == "profiles" and name:
        _set_profile_toggle(data["profiles"], rest, value)
    elif section == "toggles":
        data["toggles"].update(dotted_items({rest: value}))
    elif section == "hooks":
        data["hooks"][fold_key(rest)] = value
    elif section == "server":
        _set_server_key(data["server"], rest, value, folder)
    else:
        raise ValueError(
            "a key with dots must be server.KEY, toggles.TOGGLE, profiles.NAME.TOGGLE, workloads.NAME.KEY or hooks.KEY"
        )


def _set_profile_toggle(profiles: dict[str, Table], key: str, value: Any) -> None:
    """Set `NAME.TOGGLE`. Both may contain dots, so the longest NAME that is a profile counts.

    A built-in profile that the recipe lacks is added to it.
    """
    parts = key.split(".")
    for length in range(len(parts) - 1, 0, -1):
        written_name = ".".join(parts[:length])
        name = built_in_name(written_name) or written_name
        if name in profiles or built_in_name(name):
            profiles.setdefault(name, {}).update(dotted_items({".".join(parts[length:]): value}))
            return
    raise ValueError(f"the recipe has no profile {parts[0]!r}; {suggestion(parts[0], profiles)}")


def _set_parameter(workloads: list[Table], key: str, value: Any, recipe_folder: Path) -> None:
    """Set a parameter in each of the workloads whose kind has it."""
    known_keys: set[str] = set()
    for workload in workloads:
        params_type = workload_class(workload["kind"]).params_type
        known_keys.update(params_type.model_fields)
        if key in params_type.model_fields:
            workload.pop(params_type.displaces.get(key, key), None)
            workload[key] = find_typed_paths(value, recipe_folder) if key in params_type.path_keys else value
    if key not in known_keys:
        raise ValueError(f"no workload of this recipe has that parameter; {suggestion(key, known_keys)}")


def _select_workloads(workloads: list[Table], selector: str) -> list[Table]:
    """Return the workloads with this name, kind or number."""
    names, selected = set(), []
    for number, workload in enumerate(workloads, 1):
        name = str(workload.get("name", workload["kind"]))
        names.add(name)
        if selector in (name, workload["kind"], str(number)):
            selected.append(workload)
    if not selected:
        raise ValueError(f"the recipe has no workload {selector!r}; {suggestion(selector, names)}")
    return selected


def _set_server_key(server: Table, key: str, value: Any, recipe_folder: Path) -> None:
    """Set a key in `[server]`, in its `settings`, or in its table for one kind of server."""
    first_part, _, rest = key.partition(".")
    first_part = fold_key(first_part)
    if not rest:
        server[first_part] = find_typed_paths(value, recipe_folder) if first_part == "dump" else value
    elif first_part not in (*SERVER_KINDS, "settings") or not isinstance(server.setdefault(first_part, {}), dict):
        raise ValueError(f"server.{first_part} is not a table, so it has no keys below it")
    elif first_part == "settings":
        server["settings"][rest] = value
    else:
        _set_server_key(server[first_part], rest, value, recipe_folder)
