"""Applying a profile's server and workload toggles to a recipe's cases.

A toggle sets a key of a case: `server.version`, `server.settings.NAME`, `workload.clients` and so on.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from labctl.model.toggle_names import is_case_toggle
from labctl.model.workload_kinds import SERVER_KINDS, workload_kind
from labctl.recipe.cases import KEYS_FOR_EVERY_SERVER, main_server
from labctl.recipe.model import Case
from labctl.recipe.validation import Model, first_problem
from labctl.text import suggestion

_SAME_MEANING = "a profile can't change it, since its results would not measure the same thing as the baseline's"


def check_case_toggles(cases: Sequence[Case], toggles: Mapping[str, str]) -> None:
    """Raise ValueError, which starts with the toggle's name, if a toggle reaches no case or is invalid for one."""
    reached = {name for keys in keys_by_case(cases, toggles) for name in keys}
    for name in filter(is_case_toggle, toggles):
        if name in ("workload.kind", "workload.name"):
            raise ValueError(f"{name}: {_SAME_MEANING}; add another workload")
        if name not in reached:
            raise ValueError(f"{name}: {_why_not_reached(name, cases)}")
    cases_under(cases, toggles)


def cases_under(cases: Sequence[Case], toggles: Mapping[str, str]) -> list[Case]:
    """Return the cases as they run under a profile's toggles. Raise ValueError if that makes one invalid."""
    return [
        _with_values(case, {key: toggles[name] for name, key in keys.items()})
        for case, keys in zip(cases, keys_by_case(cases, toggles), strict=True)
    ]


def keys_by_case(cases: Sequence[Case], toggle_names: Iterable[str]) -> list[dict[str, str]]:
    """Return, for each case, the toggles that reach it and the key that each one sets."""
    names = list(filter(is_case_toggle, toggle_names))
    main_kind = main_server(case.kind for case in cases)
    return [{name: key for name in names if (key := _key_in(case, name, main_kind))} for case in cases]


def _key_in(case: Case, name: str, main_kind: str | None) -> str | None:
    """Return the key that a toggle sets in a case, or None. Server toggles reach the cases that `[server]` does."""
    family, first_part, *rest = name.split(".", 2)
    if family == "workload":
        return name if first_part in type(case.params).model_fields else None
    server_kind = workload_kind(case.kind).server
    if server_kind is None:
        return None
    if first_part in SERVER_KINDS:
        return f"server.{rest[0]}" if first_part == server_kind else None
    return name if server_kind == main_kind or first_part in KEYS_FOR_EVERY_SERVER else None


def _why_not_reached(name: str, cases: Sequence[Case]) -> str:
    if name.startswith("server."):
        return "no workload of this recipe runs such a server"
    known_keys = {key for case in cases for key in type(case.params).model_fields}
    return f"no workload of this recipe has that parameter; {suggestion(name.split('.')[1], known_keys)}"


def _with_values(case: Case, values: Mapping[str, str]) -> Case:
    """Return the case with these keys set."""
    if not values:
        return case
    params, server = case.params.model_dump(mode="json"), case.server.model_dump(mode="json")
    if values.keys() & {"server.version", "server.programs"}:
        # Either one chooses the programs, so it replaces the recipe's choice.
        server |= {"version": None, "programs": None}
    for key, text in values.items():
        family, field, *entry = key.split(".", 2)
        if family == "workload" and field in case.params.fixed_keys:
            raise ValueError(f"{key}: {_SAME_MEANING}; sweep it in the workload")
        if family == "server" and case.server.address:
            raise ValueError(f"{key}: it is for labctl's own server, but server.address names an existing one")
        table = server if family == "server" else params
        if not entry:
            table[field] = _typed(text)
        elif isinstance(table[field], dict):
            # Each kind of server has its own words for true and false.
            is_switch = family == "server" and text in ("true", "false")
            table[field][entry[0]] = text == "true" if is_switch else text
        else:
            raise ValueError(f"{key}: {field} takes one value, not a table")
    spec = _validated(case.server, server, "server")
    changed = replace(case, params=_validated(case.params, params, "workload").for_server(spec), server=spec)
    _check_rate(getattr(case.params, "rate", None), getattr(changed.params, "rate", None))
    return changed


def _typed(text: str) -> int | str:
    """Return an int if the text is one, since some keys accept no other form. pydantic converts all other text."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 and str(int(text)) == text else text


def _validated(original: Model, table: Mapping[str, Any], family: str) -> Model:
    try:
        return type(original).model_validate(table)
    except ValidationError as error:
        key, problem = first_problem(error, type(original))
        raise ValueError(f"{family}.{key}: {problem}" if key else f"{family}: {problem}") from error


def _check_rate(before: object, after: object) -> None:
    """Refuse a change to or from the peak, where the headline is throughput, or a share of it, which is calibrated."""
    if before != after and not (isinstance(before, int | float) and isinstance(after, int | float)):
        raise ValueError(
            "workload.rate: a profile can change it only from one number to another, since results at the peak, or at "
            "a share of it, do not measure the same thing; sweep it in the workload"
        )
