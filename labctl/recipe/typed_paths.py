"""Finding the files that `--set` names. The user types those in a shell, wherever the recipe is."""

import os
from pathlib import Path
from typing import Any

from labctl.paths import expanded
from labctl.workloads.base import split_weight


def find_typed_paths(value: Any, recipe_folder: Path) -> Any:
    """Return a path, or a list of them, so that each one which is not beside the recipe starts from the current folder.

    The recipe's folder comes first because released commands rely on it. Any other value is returned as it is.
    Raise ValueError for a list that is not TOML.
    """
    if isinstance(value, list):
        return [find_typed_paths(item, recipe_folder) for item in value]
    if not isinstance(value, str):
        return value
    path = expanded(split_weight(value)[0])
    if os.path.exists(recipe_folder / path):
        return value
    if (value.startswith("[") or "," in value) and not os.path.exists(path):
        raise ValueError(
            f'there is no file {value}; write a list like \'["a.sql", "b.sql"]\', '
            "whose single quotes keep the shell from removing the double ones"
        )
    return str(expanded(value).absolute())
