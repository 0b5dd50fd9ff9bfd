"""Listing the built-in recipes and the user's own."""

from dataclasses import dataclass

from labctl import files, paths
from labctl.errors import InputError


@dataclass(frozen=True)
class RecipeEntry:
    """One line of the list of recipes."""

    name: str
    description: str = ""
    error: str | None = None
    """Why the file can't be read."""


def list_recipes() -> list[RecipeEntry]:
    """Return every recipe that can be run by name. A file that can't be read is listed with the reason."""
    entries = []
    for name, path in paths.named_files("recipes").items():
        try:
            document = files.fold_keys(files.read_toml(path), str(path))
        except InputError as error:
            entries.append(RecipeEntry(name, error=str(error)))
        else:
            entries.append(RecipeEntry(name, str(document.get("description", ""))))
    return entries


def recipe_source(name: str) -> str:
    """Return the text of a recipe's file, given its name or path."""
    from labctl.recipe.document import find_recipe  # slow to import, and the list doesn't need it

    return files.read_text(find_recipe(name), files.TOML_LIMIT)
