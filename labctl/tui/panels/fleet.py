"""All hosts in a table, with a mark on whatever differs from most of them."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from rich.segment import Segment

from labctl.hosts.facts.read import Facts
from labctl.text import pluralise, sparkline
from labctl.tui.panels.host import short_model
from labctl.tui.state.snapshot import HostView, Snapshot
from labctl.tui.text import Column, PanelContent, Viewport, matches, span, table
from labctl.tui.theme import Palette
from labctl.units import format_duration

_COLUMNS = (
    Column("host", least=12),
    Column("CPU", least=14, spare=2),
    Column("CPUs", spare=3, right=True),
    Column("kernel", least=10, spare=1),
    Column("microcode", spare=4),
    Column("exposure", least=14),
    Column("load"),
    Column("doing", least=24),
)
_SPARK = 10


def draw(scene: Snapshot, pad: Viewport) -> PanelContent:
    ink = pad.ink
    known = [it.facts for it in scene.hosts if it.facts]
    usual = [Counter(map(trait, known)).most_common(1)[0][0] if known else None for trait in _TRAITS]
    rows = {}
    for host in scene.hosts:
        row = [span(host.name, ink.bold), *_traits(host.facts, usual, ink), _load(host, scene.now, pad)]
        row.append(_doing(host, scene.now, ink))
        if matches(pad.filter, *(it.text for it in row)):
            rows[host.name] = row
    head, lines = table(_COLUMNS, list(rows.values()), pad.width - 2, ink.faint)
    down = sum(it.link == "down" for it in scene.hosts)
    note = [span(pluralise(len(scene.hosts), "host"), ink.faint)]
    note += [span(f", {down} unreachable", ink.bad)] if down else []
    if any(it.text.startswith("≠") for row in rows.values() for it in row):
        note.append(span("  ≠ differs from the others", ink.warn))
    return PanelContent("Hosts", lines, note, head=[head], rows=list(rows))


_TRAITS: tuple[Callable[[Facts], object], ...] = (
    lambda facts: facts.model,
    lambda facts: facts.cpus,
    lambda facts: facts.kernel,
    lambda facts: facts.microcode,
    lambda facts: tuple((name, it.state) for name, it in facts.vulnerabilities.items()),
)


def _traits(facts: Facts | None, usual: list[object], ink: Palette) -> list[Segment]:
    if not facts:
        return [span("")] * len(_TRAITS)
    texts = (short_model(facts), str(facts.cpus or ""), facts.kernel or "", facts.microcode or "")
    cells = [*map(span, texts), _exposure(tuple(it.state for it in facts.vulnerabilities.values()), ink)]
    return [
        it if trait(facts) == most else span(f"≠ {it.text or 'unknown'}", it.style or ink.warn)
        for it, trait, most in zip(cells, _TRAITS, usual, strict=True)
    ]


@lru_cache(maxsize=64)
def _exposure(states: tuple[str, ...], ink: Palette) -> Segment:
    counts = Counter(states)
    words = ", ".join(f"{counts[state]} {state}" for state in ("vulnerable", "partial", "unknown") if counts[state])
    if not words:
        return span("protected", ink.good) if states else span("not reported", ink.faint)
    return span(words, ink.bad if counts["vulnerable"] else ink.warn)


def _load(host: HostView, now: float, pad: Viewport) -> Segment:
    if not host.loads or host.link == "recorded" or host.age(now) is not None:
        return span("-", pad.ink.faint)
    busy = host.loads[-1].busy
    spark = f"{sparkline([it.busy for it in host.loads[-_SPARK:]], 100):>{_SPARK}} " if pad.width > 110 else ""
    return span(f"{spark}{busy:3.0f}%", pad.ink.heat(max(5, busy)))


def _doing(host: HostView, now: float, ink: Palette) -> Segment:
    age = host.age(now)
    old = "" if age is None else f" ({format_duration(age)} ago)"
    if host.link == "down":
        return span(f"unreachable{old}: {host.error}", ink.bad)
    if host.changed and host.link != "measured":
        return span(f"CHANGED, {host.doing}{old}", ink.bad)
    return span(host.doing + old, ink.accent if host.link == "measured" else ink.faint)
