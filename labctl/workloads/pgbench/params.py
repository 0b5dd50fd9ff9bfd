"""pgbench's parameters in a recipe."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from labctl.servers.spec import CpuList
from labctl.workloads.base import Keyword
from labctl.workloads.postgres.params import SizedParams, read_sql, recipe_path


class Script(BaseModel):
    """Written in a recipe as a file's name, with `@WEIGHT` after it if need be."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str = Field(min_length=1)
    weight: int = Field(1, ge=1, le=1_000_000)

    @model_validator(mode="before")
    @classmethod
    def _from_file(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        weighted = re.fullmatch(r"(.+)@(\d{1,9})", value)
        name, weight = weighted.groups() if weighted else (value, 1)
        return {"text": read_sql(recipe_path(name, info)), "weight": int(weight)}


def _rate(value: object) -> float | str:
    if isinstance(value, str) and (match := re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%", value.strip())):
        if 0 < float(match[1]) <= 100:
            return f"{match[1]}%"
    elif isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value <= 1e8:
        return value
    raise ValueError(f'must be transactions a second, or a share of the peak such as "50%", not {value!r}')


class PgbenchParams(SizedParams):
    mode: Annotated[Literal["read", "write", "rw"], Keyword] | None = None
    """Beside `scripts`, it only says whether they write."""
    scripts: Annotated[tuple[Script, ...], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)] = ()
    setup: Script | None = None
    threads: int | None = Field(None, ge=1, le=10_000)
    protocol: Annotated[Literal["simple", "extended", "prepared"], Keyword] = "simple"
    transport: Annotated[Literal["socket", "tcp"], Keyword] | None = None
    rate: Annotated[int | float | str, BeforeValidator(_rate)] | None = None
    sampling: float | None = Field(None, gt=0, le=1)
    """The share of transactions that are logged for the percentiles."""
    generator_cpus: CpuList | None = None

    @property
    def writes(self) -> bool:
        return self.mode != "read" if self.mode else bool(self.scripts)
