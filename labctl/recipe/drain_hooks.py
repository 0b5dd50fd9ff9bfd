"""The `[hooks]` table of a recipe: the user's commands that take a host out of service and put it back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from labctl import paths
from labctl.recipe.document import Document
from labctl.recipe.validation import validate_table
from labctl.workloads.base import Duration


@dataclass(frozen=True)
class DrainHooks:
    """Shell commands that run on the controller. Either may be empty."""

    drain: str
    """Runs before a host's first change."""
    undrain: str
    """Runs after the host's verified restore."""
    timeout_s: float
    folder: str
    """Where they run: the recipe's folder or, for a built-in recipe, the folder in which labctl was started."""

    def to_json(self) -> dict[str, Any]:
        """Return the form that the history stores."""
        return {"drain": self.drain, "undrain": self.undrain, "timeout_s": self.timeout_s, "folder": self.folder}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` wrote."""
        return cls(data["drain"], data["undrain"], data["timeout_s"], data["folder"])


def _parse_command(value: object) -> str:
    """Return a hook's command. TOML reads the commands `true` and `false` as booleans unless they are quoted."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str) or "\0" in value:
        raise ValueError(f"must be a shell command, as text without a NUL character, not {value!r}")
    return value.strip()


class HooksTable(BaseModel):
    """The keys of `[hooks]`, with their defaults."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    drain: Annotated[str, BeforeValidator(_parse_command)] = ""
    undrain: Annotated[str, BeforeValidator(_parse_command)] = ""
    timeout: Duration = Field(30 * 60, gt=0)


def read_hooks(document: Document) -> DrainHooks | None:
    """Return the recipe's validated hooks, or None if it has none."""
    table = validate_table(HooksTable, document.data["hooks"], document, "hooks")
    if table.drain and not table.undrain:
        raise document.error("hooks.undrain", 'missing, so hosts would stay drained; if that is meant, write "true"')
    if not table.undrain:
        return None
    folder = Path.cwd() if document.path.parent == paths.shipped("recipes") else document.path.parent
    return DrainHooks(table.drain, table.undrain, table.timeout, str(folder.absolute()))
