"""What a report is made of, whatever its format. All text here is plain: each format escapes it in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from labctl.model.results import Verdict
from labctl.units import format_number

Tone = Literal["plain", "answer", "aside", "warning"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """Commands stand in backticks."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Command:
    """To be copied, so never wrapped."""

    text: str


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    """Of less weight, such as an interval."""
    verdict: Verdict | None = None
    """For colour, which only repeats what words or an interval say."""


Row = Sequence[Cell | str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    """A row of one cell, in a table of more columns, is a title for those below it."""
    figures: bool = True
    """The columns after the first hold figures, which align right and never wrap."""

    def cells(self) -> list[list[Cell]]:
        return [[Cell(it) if isinstance(it, str) else it for it in row] for row in self.rows]


@dataclass(frozen=True)
class ForestPoint:
    """A fraction, with its interval."""

    label: str
    value: float
    low: float | None
    high: float | None
    verdict: Verdict | None


@dataclass(frozen=True)
class Forest:
    title: str
    groups: Mapping[str, Sequence[ForestPoint]]
    reference: float = 1

    def span(self) -> tuple[float, float]:
        """The ends of the axis. An interval far wider than the rest runs off it, so as not to flatten them."""
        marks = [mark for group in self.groups.values() for mark in group]
        values = [self.reference - 0.02, self.reference + 0.02, *(it.value for it in marks)]
        ends = [end for it in marks for end in (it.low, it.high) if end is not None]
        room = max(0.25, max(values) - min(values))
        return max(min(values + ends), min(values) - room), min(max(values + ends), max(values) + room)


@dataclass(frozen=True)
class LineChart:
    title: str
    x_name: str
    xs: Sequence[str]
    """Evenly spaced, since sweeps mostly double, or are words."""
    series: Mapping[str, Sequence[float | None]]

    def points(self, name: str) -> list[tuple[int, float]]:
        return [(x, y) for x, y in enumerate(self.series[name]) if y is not None]

    def span(self) -> tuple[float, float]:
        """From zero, so that no gap looks larger than it is."""
        values = [0, *(y for name in self.series for _, y in self.points(name))]
        return (min(values), max(values)) if any(values) else (0, 1)

    def table(self) -> Table:
        columns = [["-" if it is None else format_number(it) for it in values] for values in self.series.values()]
        return Table([self.x_name, *self.series], [[self.title], *zip(self.xs, *columns, strict=True)])


@dataclass(frozen=True)
class StackedBars:
    """Bars of percentages, which add up to at most 100."""

    parts: Sequence[str]
    groups: Mapping[str, Mapping[str, Sequence[float]]]

    def table(self) -> Table:
        rows: list[Row] = []
        for title, bars in self.groups.items():
            rows += [[title], *([label, *(f"{it:.1f}%" for it in values)] for label, values in bars.items())]
        return Table(["", *self.parts], rows)


Block = Heading | Paragraph | Bullets | Command | Table | Forest | LineChart | StackedBars


def section(title: str, blocks: Sequence[Block], level: int = 2) -> list[Block]:
    """Nothing, if there is nothing to put under the heading."""
    return [Heading(title, level), *blocks] if blocks else []


def bullets(items: Sequence[str], tone: Tone = "plain") -> list[Block]:
    return [Bullets(list(dict.fromkeys(items)), tone)] if items else []
