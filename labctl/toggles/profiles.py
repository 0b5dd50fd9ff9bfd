"""Parsing toggles as people write them, and the built-in profiles."""

import shlex
from collections.abc import Mapping

from labctl.errors import InputError
from labctl.files import fold_key
from labctl.model.facts import Facts
from labctl.model.results import Profile
from labctl.text import suggestion
from labctl.toggles.catalogue.groups import coupled_groups
from labctl.toggles.catalogue.lookup import ALL_PARAMETERS, toggle_for
from labctl.toggles.kinds.registry import TOGGLES, find_toggle

BUILT_IN: Mapping[str, Mapping[str, str]] = {
    "as-is": {},
    "default": {"mitigations": "auto"},
    "all-off": {"mitigations": "off"},
    "process-hardened": {"process_ssbd": "on", "process_stibp": "on"},
}
"""The toggles of each built-in profile."""


def normalise_toggle(name: str, value: object) -> tuple[str, str]:
    """Return a toggle's name and value in their standard spelling. Raise ValueError, with advice, for a wrong one."""
    found = find_toggle(name)
    if not found:
        key = fold_key(name)
        if (family := key.partition(".")[0]) in TOGGLES:
            raise ValueError(f"{family} takes one value, not a table")
        if family == "server":
            raise ValueError(
                f"{name!r} is not a toggle; a profile can change server.settings.NAME, server.version, "
                "server.programs and server.cpus, and the other keys of [server] hold for all profiles"
            )
        raise ValueError(f"{name!r} is not a toggle; {_suggest_from_kernel_name(key) or suggestion(key, TOGGLES)}")
    kind, toggle = found
    if not isinstance(value, str | int | float):
        raise ValueError(f"{toggle.name} takes one value, not a {'table' if isinstance(value, Mapping) else 'list'}")
    return toggle.name, kind.parse(toggle, value)


def parse_toggles(text: str) -> dict[str, str]:
    """Parse toggles from text such as `pti=off cmdline="mem=32G quiet"`. Raise InputError if they are wrong."""
    try:
        return toggles_from(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{text!r}: {str(error).lower()}") from error


def toggles_from(pairs: list[str]) -> dict[str, str]:
    """Parse toggles from a list of `NAME=VALUE` strings. Raise InputError if they are wrong."""
    toggles: dict[str, str] = {}
    for pair in pairs:
        written_name, equals, written_value = pair.partition("=")
        if not equals:
            key = fold_key(written_name)
            advice = f"as in {key}=off" if find_toggle(key) else _suggest_from_kernel_name(key) or "as in pti=off"
            raise InputError(f"{pair!r} is not a toggle with its value; write NAME=VALUE, {advice}")
        try:
            name, value = normalise_toggle(written_name, written_value)
        except ValueError as error:
            raise InputError(str(error)) from error
        if name != "cmdline" and toggles.get(name, value) != value:
            raise InputError(f"{name} is given twice, as {toggles[name]} and as {value}; keep one")
        toggles = merge_toggles(toggles, {name: value})
    if not toggles:
        raise InputError("no toggles are given; write them as in pti=off")
    return toggles


def merge_toggles(common: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Return both sets of toggles. Those in `own` win, except that the values of `cmdline` are joined."""
    merged = {**common, **own}
    if "cmdline" in common and "cmdline" in own:
        merged["cmdline"] = f"{common['cmdline']} {own['cmdline']}"
    return merged


def each_profiles(facts: Facts) -> list[Profile]:
    """Return the profiles of `--each`: `as-is`, `all-off`, and one that turns off each mitigation that is on.

    Mitigations that can only be measured together get one profile, named after the first of them.
    """
    return [
        Profile("as-is", BUILT_IN["as-is"]),
        Profile("all-off", BUILT_IN["all-off"]),
        *(Profile(f"no-{group.name}", group.off_toggles) for group in coupled_groups(facts)),
    ]


def _suggest_from_kernel_name(name: str) -> str | None:
    """Suggest a toggle for the name of a vulnerability or a kernel argument, which people often write instead."""
    if toggle := toggle_for(name):
        return f"did you mean {toggle!r}?"
    for parameter in ALL_PARAMETERS:
        if parameter.is_turned_off_by(name):
            return f"did you mean {parameter.name}=off?"
        if parameter.is_set_by(name):
            return f"did you mean {parameter.name!r}?"
    return "did you mean smt=off?" if name == "nosmt" else None
