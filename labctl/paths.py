"""The folders and files that labctl uses on the controller."""

import os
from pathlib import Path

import platformdirs


def expanded(path: str) -> Path:
    """Return a path with `~` expanded. Like a shell, and unlike `Path.expanduser`, leave `~unknown` as it is."""
    return Path(os.path.expanduser(path))


def home() -> Path:
    """Return the folder that holds `history.db`, and the user's own `recipes/` and `layouts/`."""
    configured = os.environ.get("LABCTL_HOME")
    return expanded(configured).absolute() if configured else platformdirs.user_data_path("labctl")


def history_file() -> Path:
    """Return the path of the history."""
    return home() / "history.db"


def cache() -> Path:
    """Return the folder for downloads, all of which can be fetched again."""
    configured = os.environ.get("LABCTL_CACHE")
    return expanded(configured).absolute() if configured else platformdirs.user_cache_path("labctl")


def shipped(folder: str) -> Path:
    """Return labctl's own `recipes` or `layouts` folder: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "_data" / folder if (package / "_data").is_dir() else package.parent / folder


def named_files(folder: str) -> dict[str, Path]:
    """Return the TOML files of `recipes` or `layouts` by name. A user's file hides a shipped one of that name."""
    found = {file.stem: file for base in (shipped(folder), home() / folder) for file in base.glob("*.toml")}
    return dict(sorted(found.items()))
