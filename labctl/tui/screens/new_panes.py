"""The four lists in which an experiment is put together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from labctl import paths
from labctl.errors import InputError
from labctl.files import fold_keys, read_toml
from labctl.tui.panels.host import short_model
from labctl.tui.screens.toggles import written
from labctl.tui.state.form import EACH, ExperimentForm, Parameter
from labctl.tui.state.snapshot import HostView
from labctl.tui.text import Column, Line, PanelContent, Viewport, matches, span, table, wrapped

MORE = "+"
"""The row that adds what its list lacks."""

_DESCRIPTION = 140
_ROOMY = 45
_BUILT_IN = {
    "as-is": "change nothing",
    "default": "the kernel's own choices",
    "all-off": "every optional mitigation off",
}


def recipe_descriptions() -> dict[str, str]:
    """A file that can't be read is listed with the reason."""
    found = {}
    for name, path in paths.named_files("recipes").items():
        try:
            found[name] = str(fold_keys(read_toml(path), name).get("description", ""))
        except InputError as error:
            found[name] = str(error)
    return dict(sorted(found.items(), key=lambda it: it[0] != "quick"))


def draw_hosts(hosts: Sequence[HostView], draft: ExperimentForm, pad: Viewport) -> PanelContent:
    rows = {}
    for it in hosts:
        about = short_model(it.facts) if it.facts and it.link == "live" else it.error or it.doing
        rows[it.name] = _row(it.name in draft.hosts, it.name, about, pad)
    return _listed("Hosts", ", ".join(draft.hosts) or "none", rows, pad)


def draw_recipes(
    descriptions: Mapping[str, str], draft: ExperimentForm, cursor: str | None, pad: Viewport
) -> PanelContent:
    """Where descriptions are cut, the one at the cursor is given whole below."""
    rows = {
        name: _row(name == draft.recipe, name, text if pad.width >= _ROOMY else "", pad, "(•)", "( )")
        for name, text in descriptions.items()
    }
    drawing = _listed("Recipe", draft.recipe, rows | {MORE: _more("a file…", pad)}, pad)
    if pad.height < 8:
        return drawing
    height = min(math.ceil(_DESCRIPTION / pad.width), pad.height // 2)
    whole = wrapped(descriptions.get(cursor or draft.recipe, ""), pad.width) + [[]] * height
    return replace(drawing, foot=[[span("─" * pad.width, pad.ink.frame)], *whole[:height]])


def draw_parameters(parameters: Sequence[Parameter], draft: ExperimentForm, pad: Viewport) -> PanelContent:
    ink = pad.ink
    rows = {
        it.key: [
            span(f"{'*' if it.key in draft.values else ' '} {it.label}"),
            span(it.value or "-", ink.key if it.key in draft.values else None if it.value else ink.faint),
        ]
        for it in parameters
    }
    summary = " ".join(f"{key}={value}" for key, value in draft.values.items()) or "the recipe's own"
    return _listed("Parameters", summary, rows | {MORE: _more("another key…", pad)}, pad)


def draw_profiles(
    known: Mapping[str, Mapping[str, str]], chosen: Sequence[str], draft: ExperimentForm, pad: Viewport
) -> PanelContent:
    rows = {}
    for name in dict.fromkeys([*known, *chosen]):
        about = (_BUILT_IN.get(name) or written(known.get(name, {}))) if pad.width >= _ROOMY else ""
        rows[name] = _row(name in chosen, name, "baseline" if name in chosen[:1] else about, pad)
    rows[EACH] = _row(draft.each, "each mitigation in turn", "", pad)
    summary = "each" if draft.each else ", ".join(chosen)
    return _listed("Profiles", summary, rows | {MORE: _more("pick toggles…", pad)}, pad)


def _row(chosen: bool, name: str, about: str, pad: Viewport, yes: str = "[x]", no: str = "[ ]") -> Line:
    return [span(f"{yes if chosen else no} {name}", pad.ink.key if chosen else None), span(about, pad.ink.faint)]


def _more(text: str, pad: Viewport) -> Line:
    return [span(f" +  {text}", pad.ink.accent), span("")]


def _listed(title: str, summary: str, rows: Mapping[str, Line], pad: Viewport) -> PanelContent:
    """With room for one line, that is the summary."""
    if pad.height <= 1:
        return PanelContent(title, [[span(summary, pad.ink.accent)]])
    shown = {key: row for key, row in rows.items() if matches(pad.filter, *(it.text for it in row))}
    _, lines = table((Column("", least=24), Column("", least=6)), list(shown.values()), pad.width - 2, pad.ink.faint)
    return PanelContent(title, lines, rows=list(shown))
