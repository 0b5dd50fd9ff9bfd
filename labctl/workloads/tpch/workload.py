"""The tpch workload: whole passes over the queries, one query at a time."""

import asyncio
import re
import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from labctl.errors import RunFailed
from labctl.hosts.facts.read import Facts
from labctl.model.results import Metric
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.postgres.settings import MB
from labctl.servers.spec import ServerSpec
from labctl.workloads.base import Duration, Measurement, Requirements, RunHooks
from labctl.workloads.postgres.dataset import Dataset
from labctl.workloads.postgres.params import PostgresParams, read_sql, recipe_path
from labctl.workloads.postgres.workload import PostgresWorkload, WarmServer
from labctl.workloads.tpch import data, queries
from labctl.workloads.tpch.runner import QueryRunner

_UNIT_BYTES = 1650 * MB
_QUERY_S = 1.2  # a guess for each query and unit of scale, on one core


class QueryFolder(BaseModel):
    """Written in a recipe as a folder's name. Each `.sql` file in it is one SELECT."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    texts: dict[Annotated[str, Field(pattern=r"^[a-z]\w*$")], str] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_folder(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        folder, texts = recipe_path(value, info), {}
        for file in sorted(folder.glob("*.sql")):
            name = re.sub(r"^(?![a-z])", "q", re.sub(r"[^a-z0-9]+", "_", file.stem.lower()))
            if name in texts or name == "query_geomean":
                raise ValueError(f"{file} would give a second metric called {name}_s; rename it")
            texts[name] = read_sql(file)
        if not texts:
            raise ValueError(f"{folder} is no folder with .sql files in it")
        return {"texts": texts}


class TpchParams(PostgresParams):
    scale: float = Field(1, ge=0.01, le=10_000)
    queries: Annotated[
        tuple[Annotated[int, Field(ge=1, le=22, strict=True)], ...],
        BeforeValidator(lambda it: [it] if isinstance(it, int) else it),
    ] = ()
    """By default, all."""
    query_dir: QueryFolder | None = None
    workers: int = Field(0, ge=0, le=1024)
    timeout: Duration = Field(3600, ge=1, le=20 * 86400)

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if self.queries and self.query_dir:
            raise ValueError("queries chooses among the standard ones, which query_dir replaces; keep one")
        return self


class Tpch(PostgresWorkload[TpchParams]):
    kind = "tpch"
    params_type = TpchParams
    unit = "queries/s"
    oldest = "12"

    _queries: dict[str, str]

    @classmethod
    def scale_for(cls, params: TpchParams, facts: Facts, buffers: int) -> float:
        return params.scale

    @classmethod
    def dataset_for(cls, params: TpchParams, facts: Facts, scale: float) -> Dataset:
        return Dataset(f"tpch_{scale:g}".replace(".", "_"), int(scale * _UNIT_BYTES), 3 + 60 * scale)

    @classmethod
    def needs(
        cls, params: TpchParams, server: ServerSpec, facts: Facts, *, process_toggles: bool, load_host: bool
    ) -> Requirements:
        needs = super().needs(params, server, facts, process_toggles=process_toggles, load_host=load_host)
        count = len(params.query_dir.texts) if params.query_dir else len(set(params.queries)) or 22
        pass_s = count * params.scale * _QUERY_S
        beyond_s = sum(max(pass_s - it, pass_s / 2) for it in (params.warmup, params.duration) if it)
        return replace(needs, seconds=needs.seconds + beyond_s, refusals=(*needs.refusals, *_missing(params)))

    def server_defaults(self) -> dict[str, str]:
        workers = str(max(8, self.params.workers))
        return {"work_mem": "64MB", "max_worker_processes": str(int(workers) + 1), "max_parallel_workers": workers}

    async def choose_tools(self) -> None:
        params = self.params
        if missing := _missing(params):
            raise RunFailed(missing[0])
        texts = params.query_dir.texts if params.query_dir else await asyncio.to_thread(queries.standard, self.scale)
        names = [f"q{number:02}" for number in sorted(params.queries)] or list(texts)
        self._queries = {name: queries.counting(texts[name]) for name in names}

    async def load(self, endpoint: Endpoint, progress: Callable[[float], None]) -> None:
        async with endpoint.connect(self.dataset.database) as connection:
            await data.load(connection, self.scale, self.dataset.deadline_s(self.params.timeout), progress)
            await connection.execute(queries.TIMER)

    async def measure(self, ready: WarmServer, hooks: RunHooks) -> Measurement:
        params = self.params
        session = {
            "jit": "off",
            "max_parallel_workers_per_gather": str(params.workers),
            "default_transaction_read_only": "on",
            "synchronize_seqscans": "off",
        }
        async with ready.endpoint.connect(self.dataset.database, session) as connection:
            await connection.execute(f"SET statement_timeout = {params.timeout * 1000:.0f}")
            passes = QueryRunner(connection, self._queries, params.timeout, hooks)
            ticker = asyncio.create_task(passes.tick())
            try:
                plans = await passes.plans()
                await passes.run(params.warmup)
                passes.end_warmup()
                await hooks.begin(ready.server_pid)
                times = await passes.run(params.duration)
                await hooks.end()
                passes.sample()
            finally:
                ticker.cancel()
                hooks.keep("\n\n".join(f"-- {name}\n{text};" for name, text in self._queries.items()), passes.output)
        seconds = {name: statistics.median(values) for name, values in times.items()}
        every = [value for values in times.values() for value in values]
        figures = {"query_geomean": statistics.geometric_mean(seconds.values()), **seconds}
        return Measurement(
            metrics={f"{name}_s": Metric(value, "lower") for name, value in figures.items()},
            operations_per_s=len(every) / sum(every),
            warnings=tuple(
                f"{name} gave different results within one run; make it deterministic, or leave it out"
                for name, results in passes.results.items()
                if len(results) > 1
            ),
            derived={"passes": len(every) // len(times)},
            identity=plans | {f"{name} result": min(results) for name, results in passes.results.items()},
        )


def _missing(params: TpchParams) -> list[str]:
    lacks = [] if data.generator() else ["tpchgen-cli"]
    lacks += [] if params.query_dir or queries.has_standard_texts() else ["DuckDB 1.2"]
    return [f"tpch needs {' and '.join(lacks)} on this machine; {queries.EXTRA}"] if lacks else []
