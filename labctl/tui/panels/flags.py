"""The `flags` panel: the selected host's CPU flags, with those that matter for mitigations explained."""

from labctl.hosts.facts.warnings import FLAG_MEANINGS
from labctl.text import pluralise
from labctl.toggles.catalogue.lookup import family
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.panels.host import no_data_lines
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import Line, cell, flow, matches, span, wrap

_FLAG_WIDTH = 17


def draw(snapshot: Snapshot, viewport: Viewport) -> PanelContent:
    """Draw the flags that match the filter: first the explained ones, present or not, then all others."""
    facts, palette, width = snapshot.host.facts, viewport.palette, viewport.width
    if not facts:
        return PanelContent("CPU flags", no_data_lines(snapshot.host, viewport))
    meanings = FLAG_MEANINGS if facts.flags and family(facts) == "x86" else {}
    marks: list[Line] = []
    explained: list[Line] = []
    for flag, meaning in meanings.items():
        if matches(viewport.filter, flag, meaning):
            mark = span(f"✓ {flag}", palette.good) if flag in facts.flags else span(f"✗ {flag}", palette.faint)
            marks.append([mark])
            explained += wrap(meaning, width, palette.faint, prefix=[cell(mark.text, _FLAG_WIDTH, mark.style)])
    others = [[span(flag)] for flag in sorted(facts.flags) if flag not in meanings and matches(viewport.filter, flag)]
    # If the explanations don't fit without scrolling, the marks alone come first.
    overview = flow(marks, width) if len(explained) > viewport.height else []
    lines: list[Line] = []
    for section in (overview, explained, flow(others, width, gap=1)):
        if lines and section:
            lines.append([])
        lines += section
    if not lines:
        text = f"No flag matches {viewport.filter!r}." if facts.flags else "This architecture reports no flags."
        lines = wrap(text, width, palette.faint)
    when = " as found" if snapshot.host.source == "recorded" else ""
    return PanelContent("CPU flags", lines, [span(pluralise(len(facts.flags), "flag") + when, palette.faint)])
