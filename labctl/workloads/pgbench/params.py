"""The recipe keys of a `pgbench` workload."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from labctl.servers.spec import CpuList
from labctl.workloads.base import Keyword
from labctl.workloads.postgres.params import SizedParams, read_sql, recipe_path
from labctl.workloads.rate import Rate, parse_rate


class Script(BaseModel):
    """A file of SQL. A recipe gives its name, optionally followed by `@WEIGHT`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str = Field(min_length=1)
    weight: int = Field(1, ge=1, le=1_000_000)

    @model_validator(mode="before")
    @classmethod
    def _read_file(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        weighted = re.fullmatch(r"(.+)@(\d{1,9})", value)
        name, weight = weighted.groups() if weighted else (value, 1)
        return {"text": read_sql(recipe_path(name, info)), "weight": int(weight)}


def _parse_rate(value: object) -> Rate:
    return parse_rate(value, 'give transactions a second (5000 or "5k"), or a share of the peak ("50%")')


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class PgbenchParams(SizedParams):
    """The keys of a `pgbench` workload."""

    fixed_keys = ("mode", "scripts", "setup", "size", "scale", "slo")

    mode: Annotated[Literal["read", "write", "rw"], Keyword] | None = None
    """Chooses a built-in script. With `scripts`, it only says whether they write."""
    scripts: Annotated[tuple[Script, ...], BeforeValidator(_as_list)] = ()
    setup: Script | None = None
    threads: int | None = Field(None, ge=1, le=10_000)
    protocol: Annotated[Literal["simple", "extended", "prepared"], Keyword] = "simple"
    transport: Annotated[Literal["socket", "tcp"], Keyword] | None = None
    rate: Annotated[Rate, BeforeValidator(_parse_rate)] | None = None
    sampling: float | None = Field(None, gt=0, le=1)
    """The share of transactions that are logged for the percentiles."""
    generator_cpus: CpuList | None = None

    @property
    def writes(self) -> bool:
        """Whether the load writes. The user's scripts are assumed to, unless `mode` is `read`."""
        if self.mode:
            return self.mode != "read"
        return bool(self.scripts)
