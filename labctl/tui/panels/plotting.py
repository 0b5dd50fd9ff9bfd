"""Charts of values over time. plotext draws the curves. The axes are drawn here, because its own take more room."""

import itertools
import math
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from labctl.tui.content import Viewport
from labctl.tui.text import Line, cell, span
from labctl.tui.theme import Palette
from labctl.units import format_duration

Point = tuple[float, float | None]
"""A time in seconds, and a value. None leaves a gap."""
CanvasRow = list[tuple[str, int]]
"""Pieces of text, each with the number of its curve from 1, or with 0 for the background."""

_COLOURED_PIECE = re.compile(r"\x1b\[(?:38;5;(\d+)|0)m([^\x1b]+)")
_LABEL_WIDTH = 7
_DOTS_PER_LINE = 4
_ROUND_NUMBERS = (1, 1.2, 1.4, 1.6, 1.8, 2, 2.4, 3, 3.6, 4, 5, 6, 7, 8, 10)
_MAX_VALUE = 1e30
_loaded = threading.Event()


@dataclass(frozen=True)
class Series:
    """One curve."""

    points: Sequence[Point]
    style: Style
    in_background: bool = False
    """Without colour it is dotted, to tell it from the curve in front."""


def import_plotext() -> None:
    """Import plotext, which takes as long as several frames. Until then, charts have axes but no curves."""
    import plotext  # noqa: F401

    _loaded.set()


def is_loaded() -> bool:
    """Return True once plotext has been imported."""
    return _loaded.is_set()


def plot(
    series: Sequence[Series],
    viewport: Viewport,
    length_s: float,
    format_tick: Callable[[float], str],
    *,
    warmup_s: float = 0,
    top: float | None = None,
    time_labels: tuple[str, str] | None = None,
) -> list[Line]:
    """Return a chart that fills the viewport, with a scale from zero to `top`. Later series are drawn in front."""
    palette, width, height = viewport.palette, viewport.width - _LABEL_WIDTH - 1, viewport.height - 1
    if width < 4 or height < 1:
        return []
    length_s = max(length_s, 1)
    curves = tuple((_column_means(one.points, length_s, width), _marker(one, palette)) for one in series)
    top = top or _round_up(max((y for points, _ in curves for _, y in points if y is not None), default=0))
    canvas = _draw_curves(curves, length_s, top, width, height) if is_loaded() else [[(" " * width, 0)]] * height
    styles = [None, *(one.style for one in series)]
    warmup_end = min(width - 1, round(warmup_s / length_s * (width - 1))) if warmup_s else None
    ticks = {height - 1: "0", 0: format_tick(top)}
    if height >= 5:
        ticks[height // 2] = format_tick(top / 2)
    lines = []
    for y, row in enumerate(canvas):
        label = cell(ticks.get(y, ""), _LABEL_WIDTH, palette.faint, right=True)
        axis = Segment("┤" if y in ticks else "│", palette.frame)
        lines.append([label, axis, *_styled_row(row, styles, warmup_end, palette)])
    return [*lines, _time_axis(width, warmup_end, time_labels or ("", format_duration(length_s)), palette)]


def _marker(series: Series, palette: Palette) -> str:
    if series.in_background and not palette.colour:
        return "·"
    return "braille" if palette.braille else "hd"


def _round_up(value: float) -> float:
    """Return a round number a little above the value, for the top of a scale."""
    if value < 1e-9:
        return 1
    unit = 10.0 ** math.floor(math.log10(value * 1.05))
    return next((step * unit for step in _ROUND_NUMBERS if step * unit >= value * 1.05), 10 * unit)


def _column_means(points: Iterable[Point], length_s: float, width: int) -> tuple[Point, ...]:
    """Return the mean point of each column. A NaN becomes a gap, because it would abort the process inside plotext."""
    means: list[Point] = []
    inside = (point for point in points if 0 <= point[0] <= length_s)
    for _, group in itertools.groupby(inside, key=lambda point: int(point[0] / length_s * width)):
        xs, ys = zip(*group, strict=True)
        values = [max(0, y) for y in ys if y is not None and abs(y) < _MAX_VALUE]
        means.append((sum(xs) / len(xs), sum(values) / len(values) if values else None))
    return tuple(means)


@lru_cache(maxsize=16)
def _draw_curves(
    curves: tuple[tuple[tuple[Point, ...], str], ...], length_s: float, top: float, width: int, height: int
) -> list[CanvasRow]:
    """Have plotext draw each curve's points with its marker. A curve's number serves as its colour."""
    import plotext

    figure = plotext.figure
    figure.clear.all()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height)
    figure.theme("colorless")
    figure.axes(False)
    for number, (points, symbol) in enumerate(curves, 1):
        marker = plotext.marker(symbol, pixel=number)
        for is_gap, stretch in itertools.groupby(points, key=lambda point: point[1] is None):
            if not is_gap:
                # A point far outside the limits hangs plotext.
                clamped = [(x, min(top, y or 0)) for x, y in stretch]
                xs, ys = zip(*_drop_flat_points(clamped, top / (height * _DOTS_PER_LINE)), strict=True)
                figure.draw(figure.signal(list(xs), list(ys), marker=marker).lines())
    for axis, end in (("x", length_s), ("y", top)):
        ruler = figure.ruler(axis)
        ruler.lim(0, end)
        ruler.frequency(0)
    rows = figure.build().string().split("\n")[:height]
    return [[(text, int(number or 0)) for number, text in _COLOURED_PIECE.findall("\x1b[0m" + row)] for row in rows]


def _drop_flat_points(points: list[tuple[float, float]], dot_height: float) -> list[tuple[float, float]]:
    """Drop the points inside stretches that are flat to within half a dot. plotext's time grows with their number."""
    corners = points[:1]
    for previous, point in itertools.pairwise(points):
        if abs(point[1] - corners[-1][1]) > dot_height / 2:
            if previous is not corners[-1]:
                corners.append(previous)
            corners.append(point)
    if corners[-1] is not points[-1]:
        corners.append(points[-1])
    return corners


def _styled_row(row: CanvasRow, styles: Sequence[Style | None], warmup_end: int | None, palette: Palette) -> Line:
    """Give each piece its curve's style, and mark the end of the warm-up where no curve covers it."""
    line: Line = []
    x = 0
    for text, number in row:
        if warmup_end is not None and not number and x <= warmup_end < x + len(text):
            offset = warmup_end - x
            line += [Segment(text[:offset]), Segment("┊", palette.frame), Segment(text[offset + 1 :])]
        else:
            line.append(Segment(text, styles[number]))
        x += len(text)
    return line


def _time_axis(width: int, warmup_end: int | None, labels: tuple[str, str], palette: Palette) -> Line:
    start, end = (f" {label} " if label else "" for label in labels)
    if warmup_end and warmup_end >= len(" warm-up "):
        start = " warm-up ".center(warmup_end, "─") + "┴"
    elif warmup_end:
        start = "─" * warmup_end + "┴ ← warm-up "
    rule_width = max(0, width - len(end))
    rule = start.ljust(rule_width, "─")[:rule_width]
    return [span(" " * _LABEL_WIDTH + "└", palette.frame), span(rule + end, palette.faint)]
