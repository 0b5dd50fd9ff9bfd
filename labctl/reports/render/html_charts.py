"""Charts for the page. Places across are percentages, so a chart fits any width while its text keeps its size."""

import itertools
import math
from collections.abc import Iterable, Iterator

from labctl.analysis import wording
from labctl.reports.blocks import Forest, ForestPoint, LineChart, StackedBars
from labctl.reports.render.markup import Markup, tag
from labctl.units import format_number

_COLOURS = 8
_CURVE_HEIGHT = 220


def forest(chart: Forest) -> Markup:
    low, high = chart.span()
    ticks = [it for it in _ticks(low, high) if low <= it <= high]

    def across(value: float) -> str:
        return f"{3 + 94 * max(0, min(1, (value - low) / (high - low))):.2f}%"

    def rule(value: float, kind: str) -> Markup:
        return tag("line", x1=across(value), x2=across(value), y1=0, y2="100%", class_=kind)

    def row(mark: ForestPoint) -> Iterator[Markup]:
        drawn = [*(rule(it, "grid") for it in ticks), rule(chart.reference, "reference")]
        if mark.low is not None and mark.high is not None:
            drawn.append(tag("line", x1=across(mark.low), x2=across(mark.high), y1="50%", y2="50%", class_="span"))
            # An interval that runs off the axis has no cap there.
            ends = [across(it) for it in (mark.low, mark.high) if low <= it <= high]
            drawn += [tag("line", x1=it, x2=it, y1="30%", y2="70%", class_="span") for it in ends]
        words = f"{wording.relative(mark.value)} ({wording.interval(mark.low, mark.high) or 'no interval'})"
        drawn.append(tag("circle", cx=across(mark.value), cy="50%", r=4.5))
        yield tag("span", mark.label, class_="label")
        yield tag("svg", tag("title", words), drawn, class_=f"strip {mark.verdict}", role="img")
        yield tag("span", wording.relative(mark.value), class_="figure")

    labels = (tag("text", wording.percent(it), x=across(it), y=16, text_anchor="middle") for it in ticks)
    rows = [it for title, marks in chart.groups.items() for it in _group(title, map(row, marks))]
    grid = tag("div", rows, tag("span"), tag("svg", labels, class_="strip"), class_="rows")
    return tag("figure", tag("figcaption", chart.title), grid)


def shares(chart: StackedBars) -> Markup:
    """The last part is what is left, and stays blank."""

    def row(label: str, values: Iterable[float]) -> Iterator[Markup]:
        *parts, _ = values
        starts = itertools.accumulate(parts, initial=0.0)
        drawn = [
            tag("rect", x=f"{start:.2f}%", width=f"{max(0, value):.2f}%", y="15%", height="70%", class_=_colour(index))
            for index, (start, value) in enumerate(zip(starts, parts, strict=False))
        ]
        yield tag("span", label, class_="label")
        yield tag("svg", tag("rect", width="100%", y="15%", height="70%", class_="idle"), drawn, class_="strip")
        yield tag("span", f"{sum(parts):.0f}%", class_="figure")

    rows = [it for title, bars in chart.groups.items() for it in _group(title, itertools.starmap(row, bars.items()))]
    return tag("figure", _legend(chart.parts[:-1]), tag("div", rows, class_="rows"))


def curves(chart: LineChart) -> Markup:
    ticks = _ticks(*chart.span())

    def across(index: int) -> str:
        return f"{4 + 92 * index / (len(chart.xs) - 1):.2f}%"

    def down(value: float) -> float:
        return round(8 + _CURVE_HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    drawn = [tag("line", x1=0, x2="100%", y1=down(it), y2=down(it), class_="grid") for it in ticks]
    drawn += [tag("text", format_number(it), x=-8, y=down(it) + 4, text_anchor="end") for it in ticks]
    below = _CURVE_HEIGHT + 28
    every = math.ceil(len(chart.xs) / 12)
    drawn += [
        tag("text", chart.xs[x], x=across(x), y=below, text_anchor="middle") for x in range(0, len(chart.xs), every)
    ]
    drawn.append(tag("text", chart.x_name, x="50%", y=below + 18, text_anchor="middle"))
    for index, name in enumerate(chart.series):
        points = chart.points(name)
        lines = [
            tag("line", x1=across(x1), y1=down(y1), x2=across(x2), y2=down(y2))
            for (x1, y1), (x2, y2) in itertools.pairwise(points)
        ]
        dots = [
            tag("circle", tag("title", f"{name}: {format_number(y)}"), cx=across(x), cy=down(y), r=3.5)
            for x, y in points
        ]
        drawn.append(tag("g", lines, dots, class_=f"series {_colour(index)}"))
    plot = tag("svg", drawn, height=below + 24, class_="curves", role="img", aria_label=chart.title)
    return tag("figure", tag("figcaption", chart.title), _legend(chart.series), plot)


def _group(title: str, rows: Iterable[Iterable[Markup]]) -> list[Markup]:
    return [tag("b", title), *itertools.chain.from_iterable(rows)]


def _legend(names: Iterable[str]) -> Markup:
    return tag("div", (tag("span", tag("i", class_=_colour(i)), name) for i, name in enumerate(names)), class_="legend")


def _colour(index: int) -> str:
    return f"c{index % _COLOURS}" + (" again" if index >= _COLOURS else "")


def _ticks(low: float, high: float) -> list[float]:
    """A few round values, from at or below `low` to at or above `high`."""
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * it for it in (1, 2, 5, 10) if power * it >= rough * 0.999)
    return [step * it for it in range(math.floor(low / step), math.ceil(high / step) + 1)]
