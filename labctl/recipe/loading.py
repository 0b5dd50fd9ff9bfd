"""From a recipe's name and the user's overrides to a checked recipe."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from labctl.analysis.compare import MARGIN
from labctl.analysis.stats import MOST_ROUNDS
from labctl.errors import InputError
from labctl.hosts.login import parse_address
from labctl.model.results import Profile
from labctl.recipe.cases import cases_of, validated
from labctl.recipe.document import PLAIN_KEYS, Document, apply_setting, built_in_name, find_recipe, read_document
from labctl.recipe.model import Recipe
from labctl.text import suggestion
from labctl.toggles.catalogue.lookup import TOGGLES
from labctl.toggles.profiles import BUILT_IN, check_toggle, merge_toggles, parse_toggles
from labctl.workloads.base import Keyword

MOST_PROFILES = 100
EACH_ROUNDS = 12


def _margin(value: object) -> float:
    match = re.fullmatch(r"(\d{0,3}\.?\d{1,9})\s*(%?)", str(value).strip())
    number = float(match[1]) if match else 0
    # Nobody means 0.02% or 200%. In between, a bare number could be either.
    if not match or not 0 < number <= 50 or (not match[2] and 0.1 < number < 1):
        raise ValueError(f'write a share of up to 50% with its sign, like "2%", not {value!r}')
    return number / 100 if match[2] or number >= 1 else number


class _Head(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    description: str = ""
    rounds: int = Field(6, ge=1, le=MOST_ROUNDS)
    margin: Annotated[float, BeforeValidator(_margin)] = MARGIN
    skip_unsupported: Annotated[bool | Literal["process"], Keyword] = False
    load_host: str | None = None


def open_document(name: str, settings: Sequence[str] = ()) -> Document:
    document = read_document(find_recipe(name))
    for setting in settings:
        apply_setting(document, setting)
    return document


def load_recipe(
    name: str,
    *,
    settings: Sequence[str] = (),
    profiles: Sequence[str] = (),
    each: bool = False,
    rounds: int | None = None,
) -> Recipe:
    """The keywords are `--set`, `-p`, `--each` and `--rounds`. Raises InputError with the file and the key."""
    if each and profiles:
        raise InputError("--each chooses the profiles itself; leave out either it or -p")
    if rounds is not None and not 1 <= rounds <= MOST_ROUNDS:
        raise InputError(f"--rounds must be from 1 to {MOST_ROUNDS}, not {rounds}")
    document = open_document(name, [f"rounds={EACH_ROUNDS}", *settings] if each else settings)
    head = validated(_Head, {key: document.data[key] for key in PLAIN_KEYS if key in document.data}, document, "")
    if head.load_host:
        try:
            parse_address(head.load_host)
        except InputError as error:
            raise document.error("load_host", str(error)) from error
    chosen = _choose(_declared(document), profiles)
    if len(chosen) > MOST_PROFILES:
        raise document.error("profiles", f"there are more than {MOST_PROFILES}; split the experiment")
    common = _toggles(document, document.data["toggles"], "toggles")
    ways = {TOGGLES[name].via for toggles in (common, *(it.toggles for it in chosen)) for name in toggles}
    skip = (ways <= {"process"} and not each) if head.skip_unsupported == "process" else head.skip_unsupported
    return Recipe(
        name=document.path.stem,
        description=head.description,
        rounds=rounds or head.rounds,
        margin=head.margin,
        skip_unsupported=skip,
        load_host=head.load_host or None,
        cases=cases_of(document),
        toggles=common,
        profiles=() if each else chosen,
    )


def recipe_text(
    name: str, *, settings: Sequence[str] = (), profiles: Sequence[str] = (), rounds: int | None = None
) -> str:
    """The TOML of a recipe with these overrides built in, for saving under a new name."""
    recipe = load_recipe(name, settings=settings, profiles=profiles, rounds=rounds)
    data = open_document(name, settings).data | {"rounds": recipe.rounds}
    data["profiles"] = {
        it.name: {} if it.toggles == BUILT_IN.get(it.name) else dict(it.toggles) for it in recipe.profiles
    }
    return tomli_w.dumps({key: value for key, value in data.items() if value != {}})


def _toggles(document: Document, table: Mapping[str, Any], where: str) -> dict[str, str]:
    toggles = {}
    for key, value in table.items():
        try:
            name, setting = check_toggle(key, value)
        except ValueError as error:
            raise document.error(f"{where}.{key}", str(error)) from error
        toggles[name] = setting
    return toggles


def _declared(document: Document) -> dict[str, Mapping[str, str]]:
    declared: dict[str, Mapping[str, str]] = {}
    for name, table in document.data["profiles"].items():
        if name == "as-is" and table:
            raise document.error("profiles.as-is", "this name means no change; call a profile with toggles otherwise")
        declared[name] = merge_toggles(BUILT_IN.get(name, {}), _toggles(document, table, f"profiles.{name}"))
    return declared


def _choose(declared: Mapping[str, Mapping[str, str]], asked: Sequence[str]) -> tuple[Profile, ...]:
    if not asked:
        return tuple(Profile(*it) for it in declared.items()) or (Profile("as-is"),)
    known = {**BUILT_IN, **declared}
    chosen = [_named(text.strip(), known) for text in asked]
    if len(chosen) == 1 and chosen[0].name != "as-is":
        chosen.insert(0, Profile("as-is"))
    seen: Counter[str] = Counter()
    profiles: dict[str, Profile] = {}
    for profile in chosen:
        name = profile.name
        while name in profiles:
            seen[profile.name] += 1
            name = f"{profile.name}#{seen[profile.name] + 1}"
        profiles[name] = Profile(name, profile.toggles)
    return tuple(profiles.values())


def _named(text: str, known: Mapping[str, Mapping[str, str]]) -> Profile:
    for name in (text, built_in_name(text), *(name for name in known if name.lower() == text.lower())):
        if name and name in known:
            return Profile(name, dict(known[name]))
    if "=" not in text:
        raise InputError(f"-p {text!r}: no such profile; {suggestion(text, known)} Toggles are written like pti=off.")
    return Profile(text, parse_toggles(text))
