"""The geometry of the SVG charts in `templates/charts.html`.

Horizontal positions are percentages, so that a chart fits any width while its text keeps its size.
"""

import itertools
import math
from collections.abc import Sequence

from labctl.reports.blocks import Forest, LineChart

_COLOUR_COUNT = 8
_MAX_X_LABELS = 12
_TICK_COUNT = 5


class ForestAxis:
    """The axis of a forest plot."""

    def __init__(self, chart: Forest) -> None:
        self._low, self._high = chart.span()
        self.ticks = [tick for tick in _round_ticks(self._low, self._high) if self.contains(tick)]

    def contains(self, value: float) -> bool:
        """Return True if the value lies on the axis."""
        return self._low <= value <= self._high

    def x(self, value: float) -> str:
        """Return a value's horizontal position, or that of the nearest end if it is off the axis."""
        share = max(0, min(1, (value - self._low) / (self._high - self._low)))
        return f"{3 + 94 * share:.2f}%"


class LineChartAxes:
    """The axes of a line chart."""

    height = 220
    """Of the plot, in pixels."""

    def __init__(self, chart: LineChart) -> None:
        self._count = len(chart.xs)
        self.y_ticks = _round_ticks(*chart.span())
        self.labelled_indexes = chart.labelled_indexes(_MAX_X_LABELS)

    def x(self, index: int) -> str:
        """Return the horizontal position of the sweep's value at an index."""
        return f"{4 + 92 * index / (self._count - 1):.2f}%"

    def y(self, value: float) -> float:
        """Return a value's distance from the top, in pixels."""
        bottom, top = self.y_ticks[0], self.y_ticks[-1]
        return round(8 + self.height * (top - value) / (top - bottom), 1)


def bar_segments(percentages: Sequence[float]) -> list[tuple[str, str]]:
    """Return the start and the width of each part of a stacked bar."""
    starts = itertools.accumulate(percentages, initial=0.0)
    return [(f"{start:.2f}%", f"{max(0, width):.2f}%") for start, width in zip(starts, percentages, strict=False)]


def colour_class(index: int) -> str:
    """Return the CSS classes of a series. Once the colours are used up they repeat, with dashed lines."""
    colour = f"c{index % _COLOUR_COUNT}"
    return colour if index < _COLOUR_COUNT else f"{colour} dashed"


def _round_ticks(low: float, high: float) -> list[float]:
    """Return a few round values, from at or below `low` to at or above `high`."""
    rough_step = (high - low) / _TICK_COUNT
    power = 10.0 ** math.floor(math.log10(rough_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough_step * 0.999)
    return [step * multiple for multiple in range(math.floor(low / step), math.ceil(high / step) + 1)]
