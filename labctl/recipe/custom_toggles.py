"""The `[custom.NAME]` tables of a recipe, which define toggles of the user's own."""

import re
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, ConfigDict, Field

from labctl.files import fold_keys, read_toml
from labctl.recipe.document import Document, find_recipe
from labctl.recipe.validation import validate_table
from labctl.text import suggestion
from labctl.toggles.plans import SettingCommands


class _CustomTable(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    read: str = Field(min_length=1)
    write: str = Field(min_length=1)
    root: bool = False


def custom_toggles(document: Document) -> dict[str, SettingCommands]:
    """Return the commands of each custom toggle, by its name with `custom.`. Raise InputError if a table is wrong."""
    tables = document.data.get("custom", {})
    if not isinstance(tables, dict):
        raise document.error("custom", "write a table for each toggle, as in [custom.mtu]")
    toggles = {}
    for name, table in fold_keys(tables, f"{document.path}: custom").items():
        key = f"custom.{name}"
        if not isinstance(table, dict):
            raise document.error(key, "must be a table with read and write, as in [custom.mtu]; values go in a profile")
        if not re.fullmatch("[a-z0-9_]+", name):
            raise document.error(key, "a name may have only letters, digits, _ and -")
        written = validate_table(_CustomTable, fold_keys(table, f"{document.path}: {key}"), document, key)
        toggles[key] = SettingCommands(written.read, written.write, uid=0 if written.root else None)
    return toggles


def load_custom_toggles(recipe_name: str) -> dict[str, SettingCommands]:
    """Return a recipe's custom toggles. Nothing else in the file is checked, so it needs no workloads."""
    path = find_recipe(recipe_name)
    return custom_toggles(Document(path, fold_keys(read_toml(path), str(path))))


def check_defined(toggles: Iterable[str], custom: Mapping[str, SettingCommands]) -> None:
    """Raise ValueError if one of the toggles is a custom one that has no commands."""
    for name in toggles:
        if name.startswith("custom.") and name not in custom:
            advice = f"; {suggestion(name, custom)}" if custom else ""
            raise ValueError(f"{name} needs a table [{name}] in the recipe, with its read and write commands{advice}")
