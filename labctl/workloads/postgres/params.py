"""The parameters that the PostgreSQL workloads share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from labctl.errors import InputError
from labctl.files import read_text
from labctl.hosts.facts.read import Facts
from labctl.paths import expanded
from labctl.units import format_size
from labctl.workloads.base import Duration, Keyword, Params

Reset = Literal["none", "vacuum", "vacuum_full", "reload"]

_MOST_CLIENTS = 10_000
_SQL_LIMIT = 1024**2


def _clients(value: object) -> int | Literal["cpus"]:
    if isinstance(value, str) and value.strip().lower() == "cpus":
        return "cpus"
    if type(value) is not int or not 1 <= value <= _MOST_CLIENTS:
        raise ValueError(f'must be a whole number from 1 to {_MOST_CLIENTS}, or "cpus" for one each, not {value!r}')
    return value


def recipe_path(name: str, info: ValidationInfo) -> Path:
    """Where a file is that the recipe names."""
    return Path((info.context or {}).get("folder", ".")) / expanded(name)


def read_sql(path: Path) -> str:
    try:
        text = read_text(path, _SQL_LIMIT)
    except InputError as error:
        raise ValueError(str(error)) from error
    if not text.strip():
        raise ValueError(f"{path} is empty")
    return text


class PostgresParams(Params):
    prewarm: bool = True
    drop_caches: bool = False
    timeout: Duration = Field(120, ge=1)
    """The longest that the server may keep a client waiting."""

    @property
    def writes(self) -> bool:
        return False

    @property
    def reset_with(self) -> Reset:
        return "none"


class SizedParams(PostgresParams):
    """For a data set that can be fitted to the host, and that the load may change."""

    displaces: ClassVar[Mapping[str, str]] = {"scale": "size", "size": "scale"}

    size: Annotated[Literal["buffers", "memory", "disk"], Keyword] | None = None
    scale: int | None = Field(None, ge=1, le=10_000_000)
    clients: Annotated[int | Literal["cpus"], BeforeValidator(_clients)] = "cpus"
    reset: Annotated[Reset, Keyword] | None = None

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.size and self.scale:
            raise ValueError("size and scale both say how large the data is; keep one")
        return self

    @property
    def reset_with(self) -> Reset:
        return self.reset or ("reload" if self.writes else "none")

    def clients_on(self, facts: Facts) -> int:
        return (facts.cpus or 1) if self.clients == "cpus" else self.clients

    def scale_for(self, unit_bytes: int, buffers: int, memory: int) -> int:
        """Raises ValueError if this host has no such size."""
        if self.scale:
            return self.scale
        size = self.size or "buffers"
        if size == "memory" and buffers > 0.4 * memory:
            raise ValueError(
                f'size = "memory" needs room for data beside shared_buffers, which takes {format_size(buffers)} '
                f"of {format_size(memory)}; lower that, or give a scale"
            )
        return max(1, {"buffers": buffers // 2, "memory": memory // 2, "disk": memory * 2}[size] // unit_bytes)
