"""Each CPU's load: a bar for each where there is room, else a map, and always the hottest by name."""

import itertools
import math

from rich.segment import Segment
from rich.style import Style

from labctl.model.results import CoreSample
from labctl.text import pluralise
from labctl.tui.panels.host import absent
from labctl.tui.state.snapshot import HostView, Snapshot
from labctl.tui.text import Line, PanelContent, Viewport, cell, flowed, span
from labctl.tui.theme import Palette
from labctl.units import format_duration, format_number

HOT_PERCENT = 80
_BARS = "▁▂▃▄▅▆▇█"
_BAR_WIDTH = 17
_HOT_MARK = "◆"


def draw(scene: Snapshot, pad: Viewport) -> PanelContent:
    host, sample, ink = scene.host, scene.host.cores, pad.ink
    if not sample:
        return PanelContent("Cores", absent(host, pad))
    # Time that the hypervisor took is as lost to the workload as time that the kernel did.
    heat = [min(100, busy + steal) for busy, steal in zip(sample.busy(), sample.steal, strict=True)]
    hottest = max(range(len(heat)), key=heat.__getitem__)
    foot = [_hottest(sample, hottest, heat[hottest], pad)]
    totals = flowed(_totals(sample, ink), pad.width)
    head = totals if pad.height >= 8 else totals[:1] if pad.height >= 5 else []
    room = max(1, pad.height - len(head) - len(foot))
    each = 1
    if len(heat) <= room * max(1, (pad.width + 2) // (_BAR_WIDTH + 2)):
        lines = _bars(sample, heat, room, pad)
    else:
        lines, each = _map(sample.cpus, heat, hottest, room, pad)
    if room - len(lines) >= 3 and len(host.loads) > 1:
        lines += _past(host, room - len(lines), pad)
    if (age := host.age(scene.now)) is not None:
        return PanelContent("Cores", lines, [span(f"{format_duration(age)} ago", ink.bad)], head, foot)
    hot = sum(it >= HOT_PERCENT for it in heat)
    notes = [host.cores_note, pluralise(len(heat), "CPU"), f"{each} to a cell" * (each > 1), f"{hot} hot" * (hot > 1)]
    note = [span(", " * bool(at) + text, ink.faint) for at, text in enumerate(filter(None, notes))]
    return PanelContent("Cores", lines, note, head, foot)


def _shares(sample: CoreSample, ink: Palette) -> list[tuple[str, bytes, str, Style]]:
    glyphs = "■■■■" if ink.colour else "█▓▒░"
    names, values = ("user", "system", "interrupts", "steal"), (sample.user, sample.system, sample.irq, sample.steal)
    return list(zip(names, values, glyphs, (ink.good, ink.hot, ink.other, ink.bad), strict=True))


def _totals(sample: CoreSample, ink: Palette) -> list[Line]:
    count = len(sample.cpus)
    items = [
        [span(glyph, style), span(f" {'irq' if name == 'interrupts' else name} {sum(values) / count:.0f}%")]
        for name, values, glyph, style in _shares(sample, ink)
    ]
    switches = format_number(round(sample.context_switches_per_s))
    return [*items, [span(f"iowait {sum(sample.iowait) / count:.0f}%")], [span(f"{switches} switches/s", ink.faint)]]


def _hottest(sample: CoreSample, at: int, percent: int, pad: Viewport) -> Line:
    ink, hot = pad.ink, percent >= HOT_PERCENT
    lead = span(f"{_HOT_MARK} hot:" if hot else "busiest:", ink.bad if hot else ink.faint)
    text = f" cpu {sample.cpus[at]}"
    causes = sorted(((values[at], name) for name, values, *_ in _shares(sample, ink) if values[at]), reverse=True)
    parts = [f"{name} {share}%" for share, name in causes] or ["idle"]
    while len(parts) > 1 and len(f"{lead.text}{text}, {', '.join(parts)}") > pad.width:
        parts.pop()
    return [lead, span(text, ink.bold), span(f", {', '.join(parts)}")]


def _bars(sample: CoreSample, heat: list[int], room: int, pad: Viewport) -> list[Line]:
    ink = pad.ink
    across = math.ceil(len(heat) / room)
    down = math.ceil(len(heat) / across)
    digits = len(str(max(sample.cpus)))
    size = max(1, (pad.width + 2) // across - 2 - digits - 6)
    shares = _shares(sample, ink)
    lines: list[Line] = [[] for _ in range(down)]
    for at, cpu in enumerate(sample.cpus):
        line = lines[at % down]
        line.append(span(f"{'  ' if line else ''}{cpu:>{digits}} ", ink.faint))
        total = drawn = 0
        for _, values, glyph, style in shares:
            total += values[at]
            if more := round(min(100, total) * size / 100) - drawn:
                line.append(Segment(glyph * more, style))
                drawn += more
        line += [Segment("·" * (size - drawn), ink.frame), Segment(f"{heat[at]:4}%", ink.heat(max(5, heat[at])))]
    return lines


def _map(cpus: tuple[int, ...], heat: list[int], hottest: int, room: int, pad: Viewport) -> tuple[list[Line], int]:
    """Also gives how many CPUs share a cell, which then shows the hottest of them."""
    ink, margin = pad.ink, len(str(max(cpus))) + 1
    width = max(1, pad.width - margin)
    each = math.ceil(len(heat) / (room * _tidy(width)))
    cells = [max(heat[at : at + each]) for at in range(0, len(heat), each)] if each > 1 else heat
    size = next((it for it in (5, 4, 3, 2) if len(cells) <= room * _tidy(width // it)), 1)
    across = _tidy(width // size)
    looks = [(_cell(it, size), ink.heat(it)) for it in range(101)]
    drawn = [looks[it] for it in cells]
    if heat[hottest] >= HOT_PERCENT:
        mark = f"{_HOT_MARK}{heat[hottest]}".rjust(size) if size >= 4 else _HOT_MARK.ljust(size)
        drawn[hottest // each] = mark, ink.bold
    lines = []
    for start in range(0, len(cells), across):
        line = [cell(f"{cpus[start * each]} ", margin, ink.faint, right=True)]
        for style, alike in itertools.groupby(drawn[start : start + across], key=lambda it: it[1]):
            line.append(Segment("".join(text for text, _ in alike), style))
        lines.append(line)
    return lines, each


def _tidy(across: int) -> int:
    """Rows of a round length let a CPU's number be counted off."""
    return across - across % (8 if across >= 16 else 4 if across >= 8 else 1)


def _cell(percent: int, size: int) -> str:
    bar = _BARS[min(7, percent * 8 // 100)]
    return f"{percent:>3}{bar}".rjust(size) if size >= 5 else (bar * max(1, size - 1)).ljust(size)


def _past(host: HostView, height: int, pad: Viewport) -> list[Line]:
    """The whole host's load, newest at the right."""
    loads = host.loads[-pad.width :]
    caption = f"all CPUs, 0 to 100%, over the last {format_duration(loads[-1].time - loads[0].time)}"
    rows = height - 1
    glyphs = " ⣀⣤⣶⣿" if pad.ink.braille else f" {_BARS}"
    steps = len(glyphs) - 1
    heights = [max(1, round(it.busy * rows * steps / 100)) for it in loads]
    lines = [[span(caption, pad.ink.faint)]]
    for row in reversed(range(rows)):
        text = "".join(glyphs[max(0, min(steps, it - row * steps))] for it in heights)
        lines.append([Segment(text.rjust(pad.width), pad.ink.heat(max(5, (row + 0.5) * 100 / rows)))])
    return lines
