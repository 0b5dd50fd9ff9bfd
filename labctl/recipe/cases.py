"""Workload tables to cases: sweeps spelt out, parameters checked."""

import itertools
import math
import types
import typing
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from labctl.recipe.document import SERVERS, Document
from labctl.recipe.model import Case
from labctl.servers.spec import ServerSpec
from labctl.text import suggestion
from labctl.workloads.kinds import workload_class

MOST_CASES = 1000

_FOR_EVERY_SERVER = ("data_dir", "cpus")
M = TypeVar("M", bound=BaseModel)


def cases_of(document: Document) -> tuple[Case, ...]:
    cases: dict[str, Case] = {}
    for name in document.data["server"].keys() & SERVERS:
        validated(ServerSpec, document.data["server"][name], document, f"server.{name}")
    for number, table in enumerate(document.data["workloads"], 1):
        where = f"workloads.{number}"
        for case in _sweep(document, table, where, MOST_CASES - len(cases)):
            if cases.setdefault(case.name, case) is not case:
                raise document.error(where, f"two cases are called {case.name!r}; give each workload its own `name`")
    return tuple(cases.values())


def validated(model: type[M], values: dict[str, Any], document: Document, where: str) -> M:
    """Words pydantic's first complaint with its file and key."""
    prefix = f"{where}." if where else ""
    try:
        checked = model.model_validate(values, context={"folder": document.path.parent})
    except ValidationError as error:
        # A misspelt key explains the complaints that follow from it.
        first = min(error.errors(), key=lambda it: it["type"] != "extra_forbidden")
        key = str(first["loc"][0]) if first["loc"] else ""
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if first["type"] == "extra_forbidden":
            below = ".".join(map(str, first["loc"][1:]))
            problem = f"unknown key {below!r}" if below else f"unknown key; {suggestion(key, model.model_fields)}"
        elif first["type"] == "missing":
            problem = f"{first['loc'][-1]!r} is missing"
        elif first["type"] != "value_error":
            problem = f"{problem}, not {repr(first['input'])[:80]}"
        raise document.error(f"{prefix}{key}".rstrip("."), problem) from error
    for key, value in values.items():
        if isinstance(value, bool) and type(getattr(checked, key, None)) in (int, float):
            raise document.error(f"{prefix}{key}", f"must be a number, not {str(value).lower()}")
    return checked


def _sweep(document: Document, table: dict[str, Any], where: str, room: int) -> Iterator[Case]:
    values = dict(table)
    kind = values.pop("kind")
    name = values.pop("name", kind)
    if not isinstance(name, str) or not name.strip():
        raise document.error(f"{where}.name", f"must be some text, not {name!r}")
    params_type = workload_class(kind).params_type
    fields = params_type.model_fields
    swept = sorted(
        key
        for key, value in values.items()
        if isinstance(value, list) and key in fields and not _is_tuple(fields[key].annotation)
    )
    for key in swept:
        if not values[key]:
            raise document.error(f"{where}.{key}", "the list is empty; give a value, or several to sweep")
    if math.prod(len(values[key]) for key in swept) > room:
        raise document.error(where, f"the sweeps come to more than {MOST_CASES} cases; shorten the lists")
    server = _server(document, kind)
    for choice in itertools.product(*(values[key] for key in swept)):
        written = dict(zip(swept, choice, strict=True))
        params = validated(params_type, values | written, document, where)
        pairs = [f"{key}={_label(value, getattr(params, key))}" for key, value in written.items()]
        yield Case(" ".join([name.strip(), *pairs]), kind, params, server)


def _is_tuple(annotation: object) -> bool:
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        return any(map(_is_tuple, typing.get_args(annotation)))
    return origin is tuple


def _label(written: object, checked: object) -> str:
    """A keyword as labctl spells it; anything else, such as `10s`, as the user did."""
    if isinstance(checked, str):
        return checked
    return str(written).strip() if isinstance(written, str) else str(written).lower()


def _server(document: Document, kind: str) -> ServerSpec:
    """The plain keys of `[server]` are for the recipe's one kind of server, or for PostgreSQL where it has two."""
    table = document.data["server"]
    own = workload_class(kind).server_kind
    used = {workload_class(it["kind"]).server_kind for it in document.data["workloads"]}
    main = next((name for name in SERVERS if name in used), None)
    values = {key: value for key, value in table.items() if key not in SERVERS}
    if own != main:
        values = {key: value for key, value in values.items() if key in _FOR_EVERY_SERVER}
    values |= table.get(own, {})
    return validated(ServerSpec, values, document, "server")
