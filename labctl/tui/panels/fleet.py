"""The `fleet` panel: a table of all hosts, with a mark on whatever differs from most of them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from rich.segment import Segment

from labctl.model.facts import Facts
from labctl.reports.host import short_model
from labctl.text import pluralise, sparkline
from labctl.tui.columns import Column, table_lines
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.state.snapshot import HostView, Snapshot
from labctl.tui.text import matches, span
from labctl.tui.theme import Palette
from labctl.units import format_duration

_COLUMNS = (
    Column("host", min_width=12),
    Column("CPU", min_width=14, drop_priority=2),
    Column("CPUs", drop_priority=3, right=True),
    Column("kernel", min_width=10, drop_priority=1),
    Column("microcode", drop_priority=4),
    Column("exposure", min_width=14),
    Column("load"),
    Column("activity", min_width=24),
)
_FACT_COLUMNS = 5
"""From CPU to exposure."""
_DIFFERS = "≠"
_SPARKLINE_WIDTH = 10
_CURSOR_WIDTH = 2


def draw(snapshot: Snapshot, viewport: Viewport) -> PanelContent:
    """Draw a row for each host that matches the filter."""
    palette = viewport.palette
    values = {host.name: _compared_values(host.facts) for host in snapshot.hosts if host.facts}
    most_common = [Counter(column).most_common(1)[0][0] for column in zip(*values.values(), strict=True)]
    rows = {}
    for host in snapshot.hosts:
        facts = [span("")] * _FACT_COLUMNS
        if host.facts:
            facts = _mark_differences(_fact_cells(host.facts, palette), values[host.name], most_common, palette)
        load, activity = _load_cell(host, snapshot.now, viewport), _activity_cell(host, snapshot.now, palette)
        row = [span(host.name, palette.bold), *facts, load, activity]
        if matches(viewport.filter, *(cell.text for cell in row)):
            rows[host.name] = row
    heading, lines = table_lines(_COLUMNS, list(rows.values()), viewport.width - _CURSOR_WIDTH, palette.faint)
    note = [span(pluralise(len(snapshot.hosts), "host"), palette.faint)]
    if down := sum(host.source == "down" for host in snapshot.hosts):
        note.append(span(f", {down} unreachable", palette.bad))
    if any(cell.text.startswith(_DIFFERS) for row in rows.values() for cell in row):
        note.append(span(f"  {_DIFFERS} differs from the others", palette.warning))
    return PanelContent("Hosts", lines, note, header=[heading], row_keys=list(rows))


def _compared_values(facts: Facts) -> tuple[object, ...]:
    """Return what is compared between hosts, for each of the fact columns."""
    states = tuple((name, vulnerability.state) for name, vulnerability in facts.vulnerabilities.items())
    return facts.model, facts.cpus, facts.kernel, facts.microcode, states


def _fact_cells(facts: Facts, palette: Palette) -> list[Segment]:
    texts = (short_model(facts), str(facts.cpus or ""), facts.kernel or "", facts.microcode or "")
    states = tuple(vulnerability.state for vulnerability in facts.vulnerabilities.values())
    return [*map(span, texts), _exposure_cell(states, palette)]


def _mark_differences(
    cells: Sequence[Segment], values: Sequence[object], most_common: Sequence[object], palette: Palette
) -> list[Segment]:
    return [
        cell if value == common else span(f"{_DIFFERS} {cell.text or 'unknown'}", cell.style or palette.warning)
        for cell, value, common in zip(cells, values, most_common, strict=True)
    ]


@lru_cache(maxsize=64)
def _exposure_cell(states: tuple[str, ...], palette: Palette) -> Segment:
    if not states:
        return span("not reported", palette.faint)
    counts = Counter(states)
    text = ", ".join(f"{counts[state]} {state}" for state in ("vulnerable", "partial", "unknown") if counts[state])
    if not text:
        return span("protected", palette.good)
    return span(text, palette.bad if counts["vulnerable"] else palette.warning)


def _load_cell(host: HostView, now: float, viewport: Viewport) -> Segment:
    if not host.loads or host.source == "recorded" or host.stale_for(now) is not None:
        return span("-", viewport.palette.faint)
    busy = host.loads[-1].busy
    text = f"{busy:3.0f}%"
    if viewport.width > 110:
        recent = sparkline([load.busy for load in host.loads[-_SPARKLINE_WIDTH:]], 100)
        text = f"{recent:>{_SPARKLINE_WIDTH}} {text}"
    return span(text, viewport.palette.for_load(busy))


def _activity_cell(host: HostView, now: float, palette: Palette) -> Segment:
    age = host.stale_for(now)
    ago = "" if age is None else f" ({format_duration(age)} ago)"
    if host.source == "down":
        return span(f"unreachable{ago}: {host.error}", palette.bad)
    if host.source == "measured":
        return span(host.activity + ago, palette.accent)
    if host.change_notice:
        return span(f"CHANGED, {host.activity}{ago}", palette.bad)
    return span(host.activity + ago, palette.faint)
