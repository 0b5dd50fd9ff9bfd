"""Turning a recipe's workload tables into cases: expanding sweeps and validating parameters."""

import itertools
import math
import types
import typing
from collections.abc import Iterable, Iterator

from labctl.masking import Secrets
from labctl.model.workload_kinds import SERVER_KINDS, workload_kind
from labctl.recipe.document import Document, Table
from labctl.recipe.model import Case
from labctl.recipe.validation import validate_table
from labctl.servers.spec import ServerSpec
from labctl.workloads.kinds import workload_class

MAX_CASES = 1000

KEYS_FOR_EVERY_SERVER = ("data_dir", "cpus")


def expand_cases(document: Document) -> tuple[Case, ...]:
    """Return the cases of all the recipe's workloads. Raise InputError if a workload or a server is invalid."""
    for kind in SERVER_KINDS:
        if kind in document.data["server"]:
            validate_table(ServerSpec, document.data["server"][kind], document, f"server.{kind}")
    cases: dict[str, Case] = {}
    for number, workload in enumerate(document.data["workloads"], 1):
        table_key = f"workloads.{number}"
        for case in _expand_workload(document, workload, table_key, max_cases=MAX_CASES - len(cases)):
            if case.name in cases:
                raise document.error(
                    table_key, f"two cases are called {case.name!r}; give each workload its own `name`"
                )
            cases[case.name] = case
    return tuple(cases.values())


def _expand_workload(document: Document, workload: Table, table_key: str, *, max_cases: int) -> Iterator[Case]:
    """Yield one case for each combination of a workload's swept values."""
    values = dict(workload)
    kind = values.pop("kind")
    name = values.pop("name", kind)
    if not isinstance(name, str) or not name.strip():
        raise document.error(f"{table_key}.name", f"must be text that is not empty, not {name!r}")

    params_type = workload_class(kind).params_type
    fields = params_type.model_fields
    swept_keys = sorted(
        key
        for key, value in values.items()
        if isinstance(value, list) and key in fields and not _takes_list(fields[key].annotation)
    )
    for key in swept_keys:
        if not values[key]:
            raise document.error(f"{table_key}.{key}", "the list is empty; give a value, or several to sweep")
    if math.prod(len(values[key]) for key in swept_keys) > max_cases:
        raise document.error(table_key, f"the sweeps give more than {MAX_CASES} cases; shorten the lists")

    server = _server_spec(document, kind)
    for combination in itertools.product(*(values[key] for key in swept_keys)):
        swept = dict(zip(swept_keys, combination, strict=True))
        params = validate_table(params_type, values | swept, document, table_key)
        try:
            params = params.for_server(server)
        except ValueError as error:
            raise document.error(table_key, str(error)) from error
        secrets = Secrets([getattr(params, "env", {})])
        pairs = [f"{key}={_value_in_name(swept[key], getattr(params, key), values[key], secrets)}" for key in swept]
        yield Case(" ".join([name.strip(), *pairs]), kind, params, server)


def _takes_list(annotation: object) -> bool:
    """Return True if a parameter of this type has a list as its one value, so that a list is not a sweep."""
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        return any(map(_takes_list, typing.get_args(annotation)))
    return origin is tuple


def _value_in_name(written: object, validated: object, sweep: list[object], secrets: Secrets) -> str:
    """Return a swept value for a case's name: a keyword in labctl's spelling, anything else (`10s`) in the user's.

    Where masking or lower case may make two values read alike, the value's position in the sweep follows it.
    """
    if isinstance(written, dict):
        text = str(secrets.mask_params({"env": written})["env"]).lower()
        has_twin = any(other != written and str(other).lower() == text for other in sweep)
        needs_position = has_twin or text != str(written).lower()
    else:
        spelling = written.strip() if isinstance(written, str) else str(written).lower()
        spelling = validated if isinstance(validated, str) else spelling
        text = secrets.mask(spelling)
        needs_position = text != spelling
    return f"{text}#{sweep.index(written) + 1}" if needs_position else text


def main_server(workload_kinds: Iterable[str]) -> str | None:
    """Return the kind of a recipe's main server, which is PostgreSQL if its workloads use several kinds."""
    in_use = {workload_kind(kind).server for kind in workload_kinds}
    return next((server_kind for server_kind in SERVER_KINDS if server_kind in in_use), None)


def _server_spec(document: Document, kind: str) -> ServerSpec:
    """Return the server for a kind of workload.

    The keys directly in `[server]` are for the recipe's main server. Other workloads get only `data_dir` and `cpus`
    from there.
    """
    table = document.data["server"]
    server_kind = workload_kind(kind).server
    if server_kind == main_server(workload["kind"] for workload in document.data["workloads"]):
        values = {key: value for key, value in table.items() if key not in SERVER_KINDS}
    else:
        values = {key: value for key, value in table.items() if key in KEYS_FOR_EVERY_SERVER}
    return validate_table(ServerSpec, values | table.get(server_kind, {}), document, "server")
