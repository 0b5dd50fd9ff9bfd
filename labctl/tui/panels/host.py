"""The `host` panel: the selected host's facts and warnings."""

from labctl.hosts.facts.warnings import host_warnings
from labctl.reports.host import host_rows
from labctl.text import pluralise
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.state.snapshot import HostView, Snapshot
from labctl.tui.text import Line, cell, span, wrap
from labctl.units import format_duration

_FIRST = ("CPU", "kernel")
"""In a low panel, these may be the only rows in view."""
_BELOW_WARNINGS = ("firmware", "command line")
"""These rows are long, and would push the warnings out of view."""


def draw(snapshot: Snapshot, viewport: Viewport) -> PanelContent:
    """Draw the host's description, with its warnings."""
    host, palette, width = snapshot.host, viewport.palette, viewport.width
    if not host.facts:
        return PanelContent(host.name, no_data_lines(host, viewport))
    rows, warnings = host_rows(host.facts), host_warnings(host.facts)
    label_width = max(map(len, rows), default=0) + 1
    lines = wrap(host.error, width, palette.bad) if host.error else []
    last_lines: list[Line] = []
    for label in sorted(rows, key=lambda label: label not in _FIRST):
        if text := rows[label]:
            target = last_lines if label in _BELOW_WARNINGS else lines
            target += wrap(text, width, prefix=[cell(label, label_width, palette.faint)])
    for warning in warnings:
        lines += wrap(warning, width, palette.warning, prefix=[span("! ", palette.warning)])
    note = [span(pluralise(len(warnings), "warning"), palette.warning)] if warnings else []
    if (age := host.stale_for(snapshot.now)) is not None:
        note = [span(f"as of {format_duration(age)} ago", palette.bad)]
    return PanelContent(host.name, lines + last_lines, note)


def no_data_lines(host: HostView, viewport: Viewport) -> list[Line]:
    """Return what a panel shows while it has no data. The top of the screen says why a host is down."""
    if host.source == "recorded":
        text = "Nothing was recorded."
    elif host.source != "down":
        text = "Waiting for the host…"
    elif host.activity == "retrying":
        text = "No data yet. labctl keeps trying; R tries now."
    else:
        text = "No data. R tries the host again."
    return wrap(text, viewport.width, viewport.palette.faint)
