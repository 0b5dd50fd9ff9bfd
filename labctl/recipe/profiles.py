"""Choosing an experiment's profiles, from the recipe and from `-p`."""

from collections.abc import Mapping, Sequence

from labctl.errors import InputError
from labctl.model.results import Profile
from labctl.recipe.document import Document, Table, built_in_name
from labctl.text import suggestion
from labctl.toggles.profiles import BUILT_IN, merge_toggles, normalise_toggle, parse_toggles

MAX_PROFILES = 100

TogglesByProfile = Mapping[str, Mapping[str, str]]


def choose_profiles(document: Document, requested: Sequence[str]) -> tuple[Profile, ...]:
    """Return the profiles that `-p` requests, or else the recipe's, or else `as-is`. The baseline comes first."""
    declared = _declared_profiles(document)
    if requested:
        profiles = [_requested_profile(text.strip(), {**BUILT_IN, **declared}) for text in requested]
        if len(profiles) == 1 and profiles[0].name != "as-is":
            profiles.insert(0, Profile("as-is"))
    else:
        profiles = [Profile(name, toggles) for name, toggles in declared.items()] or [Profile("as-is")]
    if len(profiles) > MAX_PROFILES:
        raise document.error("profiles", f"there are more than {MAX_PROFILES}; split the experiment")
    return _number_repeats(profiles)


def validate_toggles(document: Document, table: Table, table_key: str) -> dict[str, str]:
    """Return a table of toggles in their standard spelling.

    Raise InputError, with the file and the key, if one is wrong.
    """
    toggles = {}
    for key, written_value in table.items():
        try:
            name, value = normalise_toggle(key, written_value)
        except ValueError as error:
            raise document.error(f"{table_key}.{key}", str(error)) from error
        toggles[name] = value
    return toggles


def _declared_profiles(document: Document) -> TogglesByProfile:
    """Return the recipe's profiles. One with a built-in name starts from that profile's toggles."""
    declared = {}
    for name, table in document.data["profiles"].items():
        if name == "as-is" and table:
            raise document.error(
                "profiles.as-is", "this name means no change; give a profile with toggles another name"
            )
        declared[name] = merge_toggles(BUILT_IN.get(name, {}), validate_toggles(document, table, f"profiles.{name}"))
    return declared


def _requested_profile(text: str, known: TogglesByProfile) -> Profile:
    """Return the profile for one `-p`, which gives a name or toggles. An exact name wins over another letter case."""
    in_other_case = [name for name in known if name.lower() == text.lower()]
    for name in (text, built_in_name(text), *in_other_case):
        if name and name in known:
            return Profile(name, dict(known[name]))
    if "=" not in text:
        raise InputError(f"-p {text!r}: no such profile (toggles are written like pti=off); {suggestion(text, known)}")
    return Profile(text, parse_toggles(text))


def _number_repeats(profiles: Sequence[Profile]) -> tuple[Profile, ...]:
    """Return the profiles with `#2`, `#3` and so on after each name that is repeated."""
    by_name: dict[str, Profile] = {}
    for profile in profiles:
        name, number = profile.name, 1
        while name in by_name:
            number += 1
            name = f"{profile.name}#{number}"
        by_name[name] = Profile(name, profile.toggles)
    return tuple(by_name.values())
