"""Draw charts with characters. They need no colour, so they can be pasted anywhere."""

import itertools
from collections.abc import Mapping

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from labctl.analysis import wording
from labctl.reports.blocks import Forest, LineChart
from labctl.reports.render.text_tables import Styles, one_line
from labctl.units import format_number

_MARKERS = "●○■□▲△◆◇×+*#"
_SHIFT_MARKER = "┊"
_MAX_WIDTH = 100
_MIN_BAR_WIDTH = 10
_LINE_CHART_HEIGHT = 18
_MAX_TICK_LENGTH = 12


def interval_bar(
    value: float, low: float | None, high: float | None, *, reference: float, span: tuple[float, float], width: int
) -> str:
    """Return a value and its interval drawn on an axis from `span[0]` to `span[1]`, such as `├─●─┤  │`.

    An end that runs off the axis is drawn as an arrow, and a value with no interval as a hollow dot.
    """
    cells = [" "] * width
    cells[_position(reference, span, width)] = "│"
    if low is None or high is None:
        cells[_position(value, span, width)] = "○"
        return "".join(cells)
    first, last = _position(low, span, width), _position(high, span, width)
    for index in range(first, last + 1):
        cells[index] = "┼" if cells[index] == "│" else "─"
    cells[first] = "<" if low < span[0] else "├"
    cells[last] = ">" if high > span[1] else "┤"
    cells[_position(value, span, width)] = "●"
    return "".join(cells)


def draw_forest(forest: Forest, width: int, styles: Styles) -> list[Text]:
    """Return a forest plot: for each point its label, its value and its interval bar, above one axis."""
    width, span = min(width, _MAX_WIDTH), forest.span()
    label_width = min(width // 3, max(cell_len(one_line(point.label)) for point in forest.points()))
    value_width = max(len(wording.relative(point.value)) for point in forest.points())
    bar_start = label_width + value_width + 6
    bar_width = max(_MIN_BAR_WIDTH, width - bar_start)

    lines = [_title(forest.title, width)]
    for title, points in forest.groups.items():
        lines.append(_title(title, width))
        for point in points:
            label = set_cell_size(one_line(point.label), label_width)
            line = Text(f"  {label}  {wording.relative(point.value):>{value_width}}  ")
            bar = interval_bar(
                point.value, point.low, point.high, reference=forest.reference, span=span, width=bar_width
            )
            lines.append(line.append(bar, styles.get(point.verdict or "plain", "")))
    return [*lines, Text(" " * bar_start + _axis(forest.reference, span, bar_width), styles.get("aside", ""))]


def draw_line_chart(chart: LineChart, width: int) -> list[Text]:
    """Return a line chart with its title and legend."""
    import plotext  # It takes 150 ms to import, and most reports have no sweep.

    figure = plotext.figure
    figure.clear.all()
    plotext.terminal.limit(False, False)
    figure.plot_size(min(width, _MAX_WIDTH), _LINE_CHART_HEIGHT)
    markers = dict(zip(chart.series, itertools.cycle(_MARKERS)))
    coordinates = {name: list(zip(*chart.points(name), strict=True)) for name in chart.series}
    for mark in chart.marks:
        figure.draw(figure.signal([mark, mark], list(chart.span()), marker=_SHIFT_MARKER).lines())
    for xs, ys in coordinates.values():
        figure.draw(figure.signal(list(xs), list(ys), marker="·").lines())
    # The first series is drawn last, so that the baseline is never hidden.
    for name, (xs, ys) in reversed(coordinates.items()):
        figure.draw(figure.signal(list(xs), list(ys), marker=markers[name]))
    low, high = chart.span()
    levels = [low, (low + high) / 2, high]
    figure.ruler("y").lim(low, high)
    figure.ruler("y").ticks(levels, [format_number(level) for level in levels])
    figure.ruler("x").lim(0, len(chart.xs) - 1)
    labelled = list(chart.labelled_indexes(len(chart.xs)))
    figure.ruler("x").ticks(labelled, [one_line(chart.xs[index])[:_MAX_TICK_LENGTH] for index in labelled])
    plot = figure.build().string(colorless=True).splitlines()
    return [_title(chart.title, width), *map(Text, plot), *map(Text, _legend(markers, width))]


def _position(value: float, span: tuple[float, float], width: int) -> int:
    """Return the cell in which a value falls, or the nearest end if it is off the axis."""
    low, high = span
    return max(0, min(width - 1, round((value - low) / (high - low) * (width - 1))))


def _axis(reference: float, span: tuple[float, float], width: int) -> str:
    """Return a line with the reference and the axis's ends as percentages. An end is left out if there is no room."""
    axis = " " * width
    for value in (reference, *span):
        label = f"{value:z.0%}"
        start = max(0, min(width - len(label), _position(value, span, width) - len(label) // 2))
        end = start + len(label)
        if not axis[max(0, start - 1) : end + 1].strip():
            axis = axis[:start] + label + axis[end:]
    return axis


def _legend(markers: Mapping[str, str], width: int) -> list[str]:
    lines = [""]
    for name, marker in markers.items():
        entry = f"  {marker} {one_line(name)}"[:width]
        if cell_len(lines[-1] + entry) > width:
            lines.append("")
        lines[-1] += entry
    return lines


def _title(text: str, width: int) -> Text:
    title = Text(one_line(text))
    title.truncate(width)
    return title
