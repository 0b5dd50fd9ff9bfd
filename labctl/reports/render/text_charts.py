"""Charts in characters. They need no colour, so they survive being pasted."""

import itertools

from rich.cells import cell_len, set_cell_size

from labctl.analysis import wording
from labctl.reports.blocks import Forest, ForestPoint, LineChart
from labctl.reports.render.text_tables import one_line
from labctl.units import format_number

_MARKERS = "●○■□▲△◆◇×+*#"
_WIDEST, _HEIGHT = 100, 18


def forest_lines(forest: Forest, width: int) -> list[str]:
    width = min(width, _WIDEST)
    marks = [mark for group in forest.groups.values() for mark in group]
    label_width = min(width // 3, max(cell_len(one_line(it.label)) for it in marks))
    figure_width = max(len(wording.relative(it.value)) for it in marks)
    cells = max(10, width - label_width - figure_width - 6)
    low, high = forest.span()

    def place(value: float) -> int:
        return max(0, min(cells - 1, round((value - low) / (high - low) * (cells - 1))))

    def bar(mark: ForestPoint) -> str:
        line = [" "] * cells
        line[place(forest.reference)] = "│"
        if mark.low is not None and mark.high is not None:
            first, last = place(mark.low), place(mark.high)
            line[first : last + 1] = ["┼" if it == "│" else "─" for it in line[first : last + 1]]
            line[first], line[last] = "<" if mark.low < low else "├", ">" if mark.high > high else "┤"
        line[place(mark.value)] = "●"
        return "".join(line)

    lines = [one_line(forest.title)[:width]]
    for title, group in forest.groups.items():
        lines.append(one_line(title)[:width])
        for mark in group:
            label = set_cell_size(one_line(mark.label), label_width)
            lines.append(f"  {label}  {wording.relative(mark.value):>{figure_width}}  {bar(mark)}")
    axis = " " * cells
    for value in (forest.reference, low, high):
        text = f"{value:z.0%}"
        start = max(0, min(cells - len(text), place(value) - len(text) // 2))
        if not axis[max(0, start - 1) : start + len(text) + 1].strip():
            axis = axis[:start] + text + axis[start + len(text) :]
    return [*lines, " " * (label_width + figure_width + 6) + axis]


def curve_lines(curves: LineChart, width: int) -> list[str]:
    import plotext  # takes 150 ms, and most reports have no sweep

    low, high = curves.span()
    figure = plotext.figure
    figure.clear.all()
    plotext.terminal.limit(False, False)
    figure.plot_size(min(width, _WIDEST), _HEIGHT)
    markers = dict(zip(curves.series, itertools.cycle(_MARKERS)))
    points = {name: [*zip(*curves.points(name), strict=True)] for name in curves.series}
    for xs, ys in points.values():
        figure.draw(figure.signal(list(xs), list(ys), marker="·").lines())
    for name, (xs, ys) in reversed(points.items()):
        figure.draw(figure.signal(list(xs), list(ys), marker=markers[name]))
    levels = [low, (low + high) / 2, high]
    figure.ruler("y").lim(low, high)
    figure.ruler("y").ticks(levels, [*map(format_number, levels)])
    figure.ruler("x").lim(0, len(curves.xs) - 1)
    figure.ruler("x").ticks([*range(len(curves.xs))], [one_line(it)[:12] for it in curves.xs])
    legend = [""]
    for name, marker in markers.items():
        entry = f"  {marker} {one_line(name)}"[:width]
        legend[-1:] = [legend[-1], entry] if cell_len(legend[-1] + entry) > width else [legend[-1] + entry]
    return [one_line(curves.title)[:width], *figure.build().string(colorless=True).splitlines(), *legend]
