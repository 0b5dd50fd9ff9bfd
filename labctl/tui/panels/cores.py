"""The `cores` panel: a bar for each CPU or, where those don't fit, a map. The busiest CPU is always named."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from labctl.model.results import CoreSample
from labctl.text import pluralise
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.panels.host import no_data_lines
from labctl.tui.state.snapshot import HostView, Load, Snapshot
from labctl.tui.text import Line, cell, flow, span
from labctl.tui.theme import Palette
from labctl.units import format_duration, format_number

HOT_PERCENT = 80
_IDLE_PERCENT = 5
_BLOCKS = "▁▂▃▄▅▆▇█"
_MIN_BAR_WIDTH = 17
_HOT_MARK = "◆"


class _Share(NamedTuple):
    """One kind of CPU time, and how it is drawn."""

    name: str
    short_name: str
    percents: bytes
    """One for each CPU."""
    glyph: str
    style: Style


def draw(snapshot: Snapshot, viewport: Viewport) -> PanelContent:
    """Draw the selected host's CPUs, with the totals above and the busiest one below."""
    host, sample = snapshot.host, snapshot.host.cores
    if not sample:
        return PanelContent("Cores", no_data_lines(host, viewport))
    # Time that the hypervisor took is as lost to the workload as time that the kernel took.
    percents = [min(100, busy + steal) for busy, steal in zip(sample.busy(), sample.steal, strict=True)]
    busiest = percents.index(max(percents))
    header = _totals(sample, viewport)
    footer = [_describe_busiest(sample, busiest, percents[busiest], viewport)]
    height = max(1, viewport.height - len(header) - len(footer))
    if len(percents) <= height * max(1, (viewport.width + 2) // (_MIN_BAR_WIDTH + 2)):
        lines, cpus_per_cell = _bars(sample, percents, height, viewport), 1
    else:
        lines, cpus_per_cell = _map(sample.cpus, percents, busiest, height, viewport)
    if height - len(lines) >= 3 and len(host.loads) > 1:
        lines += _load_history(host.loads, height - len(lines), viewport)
    note = _note(host, snapshot.now, percents, cpus_per_cell, viewport.palette)
    return PanelContent("Cores", lines, note, header, footer)


def _note(host: HostView, now: float, percents: Sequence[int], cpus_per_cell: int, palette: Palette) -> Line:
    if (age := host.stale_for(now)) is not None:
        return [span(f"{format_duration(age)} ago", palette.bad)]
    parts = [host.cores_note] if host.cores_note else []
    parts.append(pluralise(len(percents), "CPU"))
    if cpus_per_cell > 1:
        parts.append(f"{cpus_per_cell} to a cell")
    if (hot := sum(percent >= HOT_PERCENT for percent in percents)) > 1:
        parts.append(f"{hot} hot")
    first, *others = parts
    return [span(first, palette.faint), *(span(f", {part}", palette.faint) for part in others)]


def _shares(sample: CoreSample, palette: Palette) -> list[_Share]:
    glyphs = "■■■■" if palette.colour else "█▓▒░"
    return [
        _Share("user", "user", sample.user, glyphs[0], palette.good),
        _Share("system", "system", sample.system, glyphs[1], palette.hot),
        _Share("interrupts", "irq", sample.irq, glyphs[2], palette.secondary),
        _Share("steal", "steal", sample.steal, glyphs[3], palette.bad),
    ]


def _totals(sample: CoreSample, viewport: Viewport) -> list[Line]:
    """Return the means over all CPUs, which are also the legend. A low panel gets one line of them, or none."""
    if viewport.height < 5:
        return []
    count, palette = len(sample.cpus), viewport.palette
    items = [
        [span(share.glyph, share.style), span(f" {share.short_name} {sum(share.percents) / count:.0f}%")]
        for share in _shares(sample, palette)
    ]
    items.append([span(f"iowait {sum(sample.iowait) / count:.0f}%")])
    items.append([span(f"{format_number(round(sample.context_switches_per_s))} switches/s", palette.faint)])
    lines = flow(items, viewport.width)
    return lines if viewport.height >= 8 else lines[:1]


def _describe_busiest(sample: CoreSample, index: int, percent: int, viewport: Viewport) -> Line:
    """Name the busiest CPU and as many of its shares as fit, the largest first."""
    palette = viewport.palette
    label = span(f"{_HOT_MARK} hot:", palette.bad) if percent >= HOT_PERCENT else span("busiest:", palette.faint)
    name = f" cpu {sample.cpus[index]}"
    shares = sorted(((share.percents[index], share.name) for share in _shares(sample, palette)), reverse=True)
    causes = [f"{cause} {share_percent}%" for share_percent, cause in shares if share_percent] or ["idle"]
    while len(causes) > 1 and len(f"{label.text}{name}, {', '.join(causes)}") > viewport.width:
        causes.pop()
    return [label, span(name, palette.bold), span(f", {', '.join(causes)}")]


def _bars(sample: CoreSample, percents: Sequence[int], height: int, viewport: Viewport) -> list[Line]:
    """Return a stacked bar for each CPU, in as few columns as fit the height."""
    palette = viewport.palette
    columns = math.ceil(len(percents) / height)
    rows = math.ceil(len(percents) / columns)
    digits = len(str(max(sample.cpus)))
    bar_width = max(1, (viewport.width + 2) // columns - len("  ") - digits - len("  100%"))
    shares = _shares(sample, palette)
    lines: list[Line] = [[] for _ in range(rows)]
    for index, cpu in enumerate(sample.cpus):
        line = lines[index % rows]
        gap = "  " if line else ""
        line.append(span(f"{gap}{cpu:>{digits}} ", palette.faint))
        total = filled = 0
        for share in shares:
            total += share.percents[index]
            end = round(min(100, total) * bar_width / 100)
            if end > filled:
                line.append(Segment(share.glyph * (end - filled), share.style))
                filled = end
        line.append(Segment("·" * (bar_width - filled), palette.frame))
        line.append(Segment(f"{percents[index]:4}%", palette.for_load(percents[index])))
    return lines


def _map(
    cpus: Sequence[int], percents: list[int], busiest: int, height: int, viewport: Viewport
) -> tuple[list[Line], int]:
    """Return a map of the CPUs, and how many share each of its cells. A cell shows the busiest of its CPUs."""
    palette, label_width = viewport.palette, len(str(max(cpus))) + 1
    width = max(1, viewport.width - label_width)
    cpus_per_cell = math.ceil(len(percents) / (height * _round_down(width)))
    values = percents
    if cpus_per_cell > 1:
        values = [max(percents[start : start + cpus_per_cell]) for start in range(0, len(percents), cpus_per_cell)]
    cell_width = next((size for size in (5, 4, 3, 2) if len(values) <= height * _round_down(width // size)), 1)
    cells_per_row = _round_down(width // cell_width)
    cell_for_percent = [_map_cell(percent, cell_width, palette) for percent in range(101)]
    cells = [cell_for_percent[value] for value in values]
    if percents[busiest] >= HOT_PERCENT:
        mark = f"{_HOT_MARK}{percents[busiest]}".rjust(cell_width) if cell_width >= 4 else _HOT_MARK.ljust(cell_width)
        cells[busiest // cpus_per_cell] = Segment(mark, palette.bold)
    lines = []
    for start in range(0, len(cells), cells_per_row):
        line = [cell(f"{cpus[start * cpus_per_cell]} ", label_width, palette.faint, right=True)]
        for style, group in itertools.groupby(cells[start : start + cells_per_row], key=lambda one: one.style):
            line.append(Segment("".join(one.text for one in group), style))
        lines.append(line)
    return lines, cpus_per_cell


def _round_down(cells: int) -> int:
    """Round a row's length down to a multiple of 8 or 4, so that a CPU's number is easy to count off."""
    if cells >= 16:
        return cells - cells % 8
    return cells - cells % 4 if cells >= 8 else cells


def _map_cell(percent: int, width: int, palette: Palette) -> Segment:
    block = _BLOCKS[min(7, percent * 8 // 100)]
    text = f"{percent:>3}{block}".rjust(width) if width >= 5 else (block * max(1, width - 1)).ljust(width)
    return Segment(text, palette.frame if percent < _IDLE_PERCENT else palette.for_load(percent))


def _load_history(loads: Sequence[Load], height: int, viewport: Viewport) -> list[Line]:
    """Return a caption and an area chart of the whole host's load, with the latest at the right."""
    palette, loads = viewport.palette, loads[-viewport.width :]
    rows = height - 1
    glyphs = " ⣀⣤⣶⣿" if palette.braille else f" {_BLOCKS}"
    steps = len(glyphs) - 1
    levels = [max(1, round(load.busy * rows * steps / 100)) for load in loads]
    caption = f"all CPUs, 0 to 100%, over the last {format_duration(loads[-1].time - loads[0].time)}"
    lines = [[span(caption, palette.faint)]]
    for row in reversed(range(rows)):
        text = "".join(glyphs[max(0, min(steps, level - row * steps))] for level in levels)
        lines.append([Segment(text.rjust(viewport.width), palette.for_load((row + 0.5) * 100 / rows))])
    return lines
