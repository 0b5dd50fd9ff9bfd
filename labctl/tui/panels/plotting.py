"""Curves over time. plotext draws them; the axes are drawn here, in less room than its own take."""

import itertools
import math
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from labctl.tui.text import Line, Viewport, cell, span
from labctl.units import format_duration

Point = tuple[float, float | None]
"""Seconds, and a value; None leaves a gap."""

_PIECE = re.compile(r"\x1b\[(?:38;5;(\d+)|0)m([^\x1b]+)")
_MARGIN = 7
_DOTS_HIGH = 4
_STEPS = (1, 1.2, 1.4, 1.6, 1.8, 2, 2.4, 3, 3.6, 4, 5, 6, 7, 8, 10)
_LARGEST = 1e30
_ready = threading.Event()


@dataclass(frozen=True)
class Series:
    points: Sequence[Point]
    style: Style
    behind: bool = False
    """Without colour it is dotted, to tell it from the one in front."""


def load() -> None:
    """Import plotext, which takes as long as several frames. Until then charts have no curves."""
    import plotext  # noqa: F401

    _ready.set()


def loaded() -> bool:
    return _ready.is_set()


def plot(
    series: Sequence[Series],
    pad: Viewport,
    length_s: float,
    label: Callable[[float], str],
    *,
    warmup_s: float = 0,
    top: float | None = None,
    ends: tuple[str, str] | None = None,
) -> list[Line]:
    """`pad.height` lines, of which the last is the time axis. The scale starts at zero. Later series are in front."""
    ink, width, height = pad.ink, pad.width - _MARGIN - 1, pad.height - 1
    if width < 4 or height < 1:
        return []
    length_s = max(length_s, 1)
    reduced = [_reduced(it.points, length_s, width) for it in series]
    top = top or round_up(max((y for points in reduced for _, y in points if y is not None), default=0))
    markers = ["·" if it.behind and not ink.colour else "braille" if ink.braille else "hd" for it in series]
    curves = tuple(zip(reduced, markers, strict=True))
    canvas = trace(curves, length_s, top, width, height) if loaded() else [[(" " * width, 0)]] * height
    styles = [None, *(it.style for it in series)]
    edge = min(width - 1, round(warmup_s / length_s * (width - 1)))
    ticks = {height - 1: "0", 0: label(top)}
    ticks |= {height // 2: label(top / 2)} if height >= 5 else {}
    lines = []
    for y, row in enumerate(canvas):
        line = [cell(ticks.get(y, ""), _MARGIN, ink.faint, right=True), Segment("┤" if y in ticks else "│", ink.frame)]
        x = 0
        for text, number in row:
            if warmup_s and not number and x <= edge < x + len(text):
                line += [Segment(text[: edge - x]), Segment("┊", ink.frame), Segment(text[edge - x + 1 :])]
            else:
                line.append(Segment(text, styles[number]))
            x += len(text)
        lines.append(line)
    return [*lines, _time_axis(width, edge if warmup_s else 0, ends or ("", format_duration(length_s)), pad)]


def round_up(value: float) -> float:
    """A round top for a scale, a little above the value."""
    if value < 1e-9:
        return 1
    unit = 10.0 ** math.floor(math.log10(value * 1.05))
    return next((step * unit for step in _STEPS if step * unit >= value * 1.05), 10 * unit)


@lru_cache(maxsize=16)
def trace(
    curves: tuple[tuple[tuple[Point, ...], str], ...], length_s: float, top: float, width: int, height: int
) -> list[list[tuple[str, int]]]:
    """From each curve's points and marker, rows of text in pieces, each with its curve's number from 1, or 0."""
    import plotext

    figure = plotext.figure
    figure.clear.all()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height)
    figure.theme("colorless")
    figure.axes(False)
    for number, (points, symbol) in enumerate(curves, 1):
        marker = plotext.marker(symbol, pixel=number)
        for gap, stretch in itertools.groupby(points, key=lambda it: it[1] is None):
            if not gap:
                # A point far outside the limits hangs plotext.
                corners = _corners([(x, min(top, y or 0)) for x, y in stretch], top / (height * _DOTS_HIGH))
                xs, ys = zip(*corners, strict=True)
                figure.draw(figure.signal(list(xs), list(ys), marker=marker).lines())
    for axis, end in (("x", length_s), ("y", top)):
        ruler = figure.ruler(axis)
        ruler.lim(0, end)
        ruler.frequency(0)
    rows = figure.build().string().split("\n")[:height]
    return [[(text, int(number or 0)) for number, text in _PIECE.findall("\x1b[0m" + row)] for row in rows]


def _corners(points: list[tuple[float, float]], dot: float) -> list[tuple[float, float]]:
    """Without the points that stay within half a dot of the last one kept: plotext's time goes by their number."""
    kept = points[:1]
    for before, point in itertools.pairwise(points):
        if abs(point[1] - kept[-1][1]) > dot / 2:
            kept += [point] if before is kept[-1] else [before, point]
    return kept if kept[-1] is points[-1] else [*kept, points[-1]]


def _reduced(points: Iterable[Point], length_s: float, width: int) -> tuple[Point, ...]:
    """The mean for each column. A NaN would abort the process inside plotext, so it becomes a gap here."""
    reduced: list[Point] = []
    inside = (it for it in points if 0 <= it[0] <= length_s)
    for _, group in itertools.groupby(inside, key=lambda it: int(it[0] / length_s * width)):
        xs, ys = zip(*group, strict=True)
        values = [max(0, y) for y in ys if y is not None and abs(y) < _LARGEST]
        reduced.append((sum(xs) / len(xs), sum(values) / len(values) if values else None))
    return tuple(reduced)


def _time_axis(width: int, edge: int, ends: tuple[str, str], pad: Viewport) -> Line:
    start, end = (f" {it} " if it else "" for it in ends)
    if edge:
        start = (" warm-up ".center(edge, "─") + "┴") if edge >= 9 else "─" * edge + "┴ ← warm-up "
    rule = start.ljust(width - len(end), "─")[: max(0, width - len(end))]
    return [span(" " * _MARGIN + "└", pad.ink.frame), span(rule + end, pad.ink.faint)]
