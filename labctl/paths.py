"""Where labctl keeps things on the controller."""

import os
from pathlib import Path

import platformdirs


def expanded(path: str) -> Path:
    """With `~` spelt out. Unlike `Path.expanduser`, it leaves an unknown user's as it is, as shells do."""
    return Path(os.path.expanduser(path))


def home() -> Path:
    """Holds `history.db` and the user's own `recipes/` and `layouts/`."""
    chosen = os.environ.get("LABCTL_HOME")
    return expanded(chosen).absolute() if chosen else platformdirs.user_data_path("labctl")


def history_file() -> Path:
    return home() / "history.db"


def cache() -> Path:
    """Holds downloads, all of which can be fetched again."""
    chosen = os.environ.get("LABCTL_CACHE")
    return expanded(chosen).absolute() if chosen else platformdirs.user_cache_path("labctl")


def shipped(folder: str) -> Path:
    """`recipes` or `layouts` as they came with labctl: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "_data" / folder if (package / "_data").is_dir() else package.parent / folder


def named_files(folder: str) -> dict[str, Path]:
    """The TOML files of `recipes` or `layouts` by name. The user's own displace shipped ones."""
    found = {file.stem: file for base in (shipped(folder), home() / folder) for file in base.glob("*.toml")}
    return dict(sorted(found.items()))
