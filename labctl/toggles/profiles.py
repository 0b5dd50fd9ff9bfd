"""Toggles as people write them, and the built-in profiles."""

import re
import shlex
from collections.abc import Mapping

from labctl.errors import InputError
from labctl.files import fold_key
from labctl.hosts.facts.read import Facts
from labctl.model.results import Profile
from labctl.text import suggestion
from labctl.toggles.boot.cmdline import check_arguments
from labctl.toggles.catalogue.lookup import ARCHITECTURES, TOGGLES, parameters_for, toggle_for
from labctl.toggles.catalogue.parameters import VECTORS
from labctl.units import parse_size

BUILT_IN: Mapping[str, Mapping[str, str]] = {
    "as-is": {},
    "default": {"mitigations": "auto"},
    "all-off": {"mitigations": "off"},
    "process-hardened": {"process_ssbd": "on", "process_stibp": "on"},
}
_SYNONYMS = {"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}
_THP = {"on": "always", "off": "never"}


def resets_cmdline(profile: Profile) -> bool:
    """Whether it strips every mitigation word from the command line, as only `default` and `all-off` do."""
    return profile.name.partition("#")[0] in ("default", "all-off") and "mitigations" in profile.toggles


def check_toggle(name: str, value: object) -> tuple[str, str]:
    """The one spelling of a toggle and its value. Raises ValueError with a suggestion."""
    key = fold_key(name)
    if key not in TOGGLES:
        raise ValueError(f"{name!r} is not a toggle; {_meant(key)}")
    if not isinstance(value, str | int | float):
        raise ValueError(f"{key} takes one value, not a {'table' if isinstance(value, Mapping) else 'list'}")
    text = str(value).strip()
    if key in ("cmdline", "kernel") and isinstance(value, bool):
        raise ValueError(f"{key} takes {TOGGLES[key].free_form}")
    if key == "cmdline":
        return key, check_arguments(text)
    if key == "kernel":
        if not re.fullmatch(r"\w[\w.+~-]{0,63}", text, re.ASCII):
            raise ValueError(f'kernel can\'t be {text!r}; give a version as `uname -r` prints it, such as "6.1.0-9"')
        return key, text
    if key == "hugepages":
        return key, _hugepages(text.lower())
    return key, _keyword(key, text)


def parse_toggles(text: str) -> dict[str, str]:
    """From `pti=off cmdline="mem=32G quiet"`."""
    try:
        return toggles_from(shlex.split(text))
    except ValueError as error:
        raise InputError(f"{text!r}: {str(error).lower()}") from error


def toggles_from(pairs: list[str]) -> dict[str, str]:
    """From `NAME=VALUE` words that are already apart. Raises InputError."""
    toggles: dict[str, str] = {}
    for pair in pairs:
        written, equals, given = pair.partition("=")
        if not equals:
            key = fold_key(written)
            advice = f"as in {key}=off" if key in TOGGLES else _meant(key, "as in pti=off")
            raise InputError(f"{pair!r} is not a toggle with its value; write NAME=VALUE, {advice}")
        try:
            name, value = check_toggle(written, given)
        except ValueError as error:
            raise InputError(str(error)) from error
        if name != "cmdline" and toggles.get(name, value) != value:
            raise InputError(f"{name} is given twice, as {toggles[name]} and as {value}; keep one")
        toggles = merge_toggles(toggles, {name: value})
    if not toggles:
        raise InputError("no toggles are given; write them as in pti=off")
    return toggles


def merge_toggles(common: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """A profile's own toggles win, but further words add up."""
    merged = {**common, **own}
    if "cmdline" in common and "cmdline" in own:
        merged["cmdline"] = f"{common['cmdline']} {own['cmdline']}"
    return merged


def each_profiles(facts: Facts) -> list[Profile]:
    """`as-is`, `all-off`, and one profile for each mitigation or coupled group that is on, with it off."""
    active: dict[str, str] = {}
    for switch in parameters_for(facts).values():
        if switch.protects and switch.read(facts).level:
            active.setdefault(switch.group or switch.name, switch.name)
    singles = [Profile(f"no-{name}", {name: "off"}) for name in active.values()]
    return [Profile(name, BUILT_IN[name]) for name in ("as-is", "all-off")] + singles


def _meant(word: str, otherwise: str | None = None) -> str:
    """People write the vulnerability's name, or the kernel's own word."""
    if toggle := toggle_for(word):
        return f"did you mean {toggle!r}?"
    for switch in (row for rows in ARCHITECTURES.values() for row in rows):
        if switch.owns(word):
            return (
                f"did you mean {switch.name}=off?" if switch.turned_off_by(word) else f"did you mean {switch.name!r}?"
            )
    return "did you mean smt=off?" if word == "nosmt" else otherwise or suggestion(word, TOGGLES)


def _keyword(name: str, text: str) -> str:
    toggle = TOGGLES[name]
    word = re.sub(r"\s*,\s*", ",", fold_key(text))
    word = _SYNONYMS.get(word, word)
    if name == "thp":
        word = _THP.get(word, word)
    if known := next((value for value in toggle.values if fold_key(value) == word), None):
        return known
    if name == "governor" and word not in _THP and re.fullmatch(r"[a-z][a-z_]{0,30}", word):
        return word
    if name == "mitigations" and word.startswith("auto,"):
        return _vectors(word.split(",")[1:])
    raise ValueError(f"{name} can't be {text!r}; {suggestion(word, toggle.values)}")


def _vectors(given: list[str]) -> str:
    """In the order that the kernel wants: nosmt comes first."""
    known = ["nosmt", *(f"no_{vector}" for vector in VECTORS)]
    for word in given:
        if word not in known:
            raise ValueError(f"mitigations has no option {word!r}; {suggestion(word, known)}")
    return ",".join(["auto", *(word for word in known if word in given)])


def _hugepages(text: str) -> str:
    if _SYNONYMS.get(text, text) == "off":
        return "off"
    try:
        parse_size(text)
    except ValueError:
        pass
    else:
        if text.isdecimal() or text[-1].isalpha():
            return text.replace(" ", "").upper()
    raise ValueError(f"hugepages can't be {text!r}; give off, {TOGGLES['hugepages'].free_form}")
