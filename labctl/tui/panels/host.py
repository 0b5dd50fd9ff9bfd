"""What the selected host is: its facts and warnings, its CPU flags, and its vulnerabilities."""

import re
from collections import Counter
from collections.abc import Sequence

from rich.segment import Segment

from labctl.hosts.facts.read import Facts
from labctl.hosts.facts.vulnerabilities import WORST_FIRST
from labctl.hosts.facts.warnings import FLAG_MEANINGS, host_warnings
from labctl.text import pluralise
from labctl.toggles.catalogue.lookup import family, toggle_for
from labctl.tui.state.snapshot import HostView, Snapshot
from labctl.tui.text import Column, Line, PanelContent, Viewport, cell, flowed, matches, span, table, wrapped
from labctl.units import format_duration, format_size

_TRADE_MARKS = re.compile(r"\((R|TM)\)|\b(CPU|Processor)\b|\d+-Core|@.*")


def short_model(facts: Facts) -> str:
    return " ".join(_TRADE_MARKS.sub("", facts.model or facts.arch or "unknown").split())


def absent(host: HostView, pad: Viewport) -> list[Line]:
    """In place of data. Why a host is down stands at the top of the screen."""
    texts = {"recorded": "Nothing was recorded.", "down": "No data. R tries the host again."}
    if host.link == "down" and host.doing == "retrying":
        texts["down"] = "No data yet. labctl keeps trying; R tries now."
    return wrapped(texts.get(host.link, "Waiting for the host…"), pad.width, pad.ink.faint)


def draw_host(scene: Snapshot, pad: Viewport) -> PanelContent:
    host, facts, ink = scene.host, scene.host.facts, pad.ink
    if not facts:
        return PanelContent(host.name, absent(host, pad))
    shape = ((facts.cpus, "CPU"), (facts.cores, "core"), (facts.sockets, "socket"))
    turbo = None if facts.turbo is None else "on" if facts.turbo else "off"
    settings = {"smt": facts.smt, "thp": facts.thp, "governor": facts.governor, "turbo": turbo}
    rows: dict[str, Sequence[object]] = {
        "CPU": [short_model(facts), *(pluralise(number, noun) for number, noun in shape if number)],
        "kernel": [facts.kernel, facts.os, facts.arch],
        "machine": [
            facts.memory_bytes and format_size(facts.memory_bytes),
            "bare metal" if facts.virtualisation == "none" else facts.virtualisation,
            facts.container,
            facts.microcode and f"microcode {facts.microcode}",
        ],
        "settings": [f"{name}={value}" for name, value in {**settings, "hugepages": facts.hugepages}.items() if value],
    }

    def row(title: str, text: str) -> list[Line]:
        return wrapped(text, pad.width, lead=[cell(title, 9, ink.faint)]) if text else []

    warnings = host_warnings(facts)
    lines = wrapped(host.error, pad.width, ink.bad) if host.error else []
    lines += [line for title, parts in rows.items() for line in row(title, ", ".join(str(it) for it in parts if it))]
    lines += [line for text in warnings for line in wrapped(text, pad.width, ink.warn, lead=[span("! ", ink.warn)])]
    lines += row("firmware", facts.firmware or "") + row("cmdline", facts.cmdline or "")
    note = [span(pluralise(len(warnings), "warning"), ink.warn)] if warnings else []
    if (age := host.age(scene.now)) is not None:
        note = [span(f"as of {format_duration(age)} ago", ink.bad)]
    return PanelContent(host.name, lines, note)


def draw_flags(scene: Snapshot, pad: Viewport) -> PanelContent:
    facts, ink = scene.host.facts, pad.ink
    if not facts:
        return PanelContent("CPU flags", absent(scene.host, pad))
    meanings = FLAG_MEANINGS if facts.flags and family(facts) == "x86" else {}
    marks = {
        flag: span(f"✓ {flag}", ink.good) if flag in facts.flags else span(f"✗ {flag}", ink.faint)
        for flag, meaning in meanings.items()
        if matches(pad.filter, flag, meaning)
    }
    explained = [
        line
        for flag, mark in marks.items()
        for line in wrapped(meanings[flag], pad.width, ink.faint, lead=[cell(mark.text, 17, mark.style)])
    ]
    others = [[span(flag)] for flag in sorted(facts.flags) if flag not in meanings and matches(pad.filter, flag)]
    # Where the explanations must be scrolled to, the marks alone come first.
    glance = flowed([[it] for it in marks.values()], pad.width) if len(explained) > pad.height else []
    parts = [it for it in (glance, explained, flowed(others, pad.width, gap=1)) if it]
    lines = [line for part in parts for line in ([], *part)][1:]
    nothing = f"No flag matches {pad.filter!r}." if facts.flags else "This architecture reports no flags."
    found = " as found" if scene.host.link == "recorded" else ""
    note = [span(pluralise(len(facts.flags), "flag") + found, ink.faint)]
    return PanelContent("CPU flags", lines or wrapped(nothing, pad.width, ink.faint), note)


def opened(scene: Snapshot) -> tuple[str, ...]:
    """The vulnerabilities that are open because of the profile that the host is in."""
    return scene.standing.exposes.get(scene.host.profile, ()) if scene.standing else ()


def draw_vulnerabilities(scene: Snapshot, pad: Viewport) -> PanelContent:
    host, ink = scene.host, pad.ink
    if not host.facts:
        return PanelContent("Vulnerabilities", absent(host, pad))
    if not host.facts.vulnerabilities:
        text = "The kernel reports none, which means that it predates them, not that it is safe."
        return PanelContent("Vulnerabilities", wrapped(text, pad.width, ink.warn))
    styles = dict(zip(WORST_FIRST, (ink.bad, ink.warn, ink.other, ink.good, ink.faint), strict=True))
    rows, unaffected = [], []
    for name, it in host.facts.vulnerabilities.items():
        word = "VULNERABLE" if it.state == "vulnerable" else it.state.replace("_", " ")
        toggle = toggle_for(name) or "-"
        if not matches(pad.filter, name, word, toggle, it.text):
            continue
        if it.state == "not_affected":
            unaffected.append(name)
        else:
            text = f"(this profile) {it.text}" if name in opened(scene) and it.state == "vulnerable" else it.text
            rows.append([span(name), span(word, styles[it.state]), span(toggle, ink.accent), span(text, ink.faint)])
    head: list[Line] = []
    lines = _in_full(rows, pad)
    if rows and not pad.flipped and len(lines) + bool(unaffected) > pad.height:
        columns = (Column("", least=20), Column(""), Column("toggle", spare=1), Column("the kernel says", 16, spare=2))
        cut = [[*row[:3], span(row[3].text.removeprefix("Mitigation: "), ink.faint)] for row in rows]
        heading, lines = table(columns, cut, pad.width, ink.faint)
        head = [heading] if len(rows) + 1 < pad.height and pad.width > 50 else []
    tail = (
        wrapped(f"{len(unaffected)} not affected: {', '.join(unaffected)}", pad.width, ink.faint) if unaffected else []
    )
    if tail and rows and not pad.flipped and len(head) + len(lines) + len(tail) > pad.height:
        tail = [[span(f"{len(unaffected)} not affected", ink.faint)]]
    counts = Counter(it.state for it in host.facts.vulnerabilities.values())
    worst = min(counts, key=WORST_FIRST.index)
    note = span(f"{counts[worst]} {worst.replace('_', ' ')}", styles[worst])
    if host.link == "down":
        note = span("as last seen", ink.bad)
    title = f"Vulnerabilities under {host.profile}" if host.profile and pad.width > 60 else "Vulnerabilities"
    nothing = wrapped(f"None matches {pad.filter!r}.", pad.width, ink.faint)
    return PanelContent(title, lines + tail or nothing, [note], head)


def _in_full(rows: list[list[Segment]], pad: Viewport) -> list[Line]:
    lines = []
    widest = max((len(row[0].text) for row in rows), default=0)
    for name, state, toggle, text in rows:
        first = [[cell(name.text, min(widest, pad.width), pad.ink.bold)], [cell(state.text, 10, state.style)]]
        first += [[span("toggle ", pad.ink.faint), toggle]] if toggle.text != "-" else []
        lines += flowed(first, pad.width) + wrapped(text.text, pad.width, text.style, lead=[span("  ")])
    return lines
