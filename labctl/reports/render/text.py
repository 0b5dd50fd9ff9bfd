"""Draw blocks for a terminal: as plain text, as styled lines, or as a rich renderable."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.style import StyleType
from rich.text import Text

from labctl.reports.blocks import (
    Block,
    Bullets,
    Command,
    Forest,
    Heading,
    LineChart,
    Lines,
    Paragraph,
    StackedBars,
    Table,
)
from labctl.reports.render import text_charts
from labctl.reports.render.text_tables import Styles, draw_table, one_line
from labctl.text import printable

_MIN_WIDTH = 40
_MAX_PROSE_WIDTH = 100
_INDENT = "  "
_UNDERLINES = {1: "=", 2: "-"}
# A short command in backticks counts as one word, so that it stays on one line and can be copied.
_WORD = re.compile(r"(?:`[^`]{1,60}`|[^ ])+")


@dataclass(frozen=True)
class RichBlocks:
    """Blocks as a rich renderable, which fits itself to the width that it is given."""

    blocks: Sequence[Block]
    styles: Mapping[str, StyleType] = field(default_factory=dict)
    """As for `styled_lines`."""
    charts: bool = True

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from styled_lines(self.blocks, options.max_width, self.styles, self.charts)


def as_text(blocks: Iterable[Block], width: int = 80, charts: bool = False) -> str:
    """Return the blocks as plain text, with no colour or control characters."""
    return "\n".join(line.plain for line in styled_lines(blocks, max(_MIN_WIDTH, width), {}, charts))


def styled_lines(blocks: Iterable[Block], width: int, styles: Styles, charts: bool = True) -> list[Text]:
    """Return the blocks as lines that fit `width`. Only a `Command` may be wider.

    `styles` may give a style for `heading`, `rule`, each tone and each verdict. Without `charts`, a forest plot is left
    out and a line chart becomes a table.
    """
    lines: list[Text] = []
    for block in blocks:
        block_lines = _draw(block, width, styles, charts)
        lines += block_lines
        is_subheading = isinstance(block, Heading) and block.level > 1
        if block_lines and not is_subheading:
            lines.append(Text())
    for line in lines:
        line.rstrip()
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _draw(block: Block, width: int, styles: Styles, charts: bool) -> list[Text]:
    prose_width = min(width, _MAX_PROSE_WIDTH)
    match block:
        case Heading(text, level):
            lines = _wrap(text, prose_width, styles.get("heading", ""))
            if level in _UNDERLINES:
                length = max(line.cell_len for line in lines)
                lines.append(Text(_UNDERLINES[level] * length, styles.get("rule", "")))
            return lines
        case Paragraph(text, tone):
            return _wrap(text, prose_width, styles.get(tone, ""))
        case Bullets(items, tone):
            return [line for item in items for line in _wrap(item, prose_width, styles.get(tone, ""), "- ", _INDENT)]
        case Lines(entries):
            lines = []
            for entry in entries:
                indent = _INDENT * entry.indent
                lines += _wrap(entry.text, width, styles.get(entry.tone, ""), indent, indent + _INDENT)
            return lines
        case Command(text):
            return [Text(line) for line in f"{_INDENT}{printable(text)}".split("\n")]
        case Table():
            return draw_table(block, width, styles)
        case StackedBars():
            return draw_table(block.table(), width, styles)
        case Forest():
            return text_charts.draw_forest(block, width, styles) if charts else []
        case LineChart():
            return text_charts.draw_line_chart(block, width) if charts else draw_table(block.table(), width, styles)


def _wrap(text: str, width: int, style: StyleType, first_prefix: str = "", later_prefix: str = "") -> list[Text]:
    """Wrap prose by the cells that a terminal gives each character. rich's own wrapping would split commands."""
    room = max(1, width - len(later_prefix))
    lines: list[str] = []
    for word in _WORD.findall(one_line(text)):
        if lines and cell_len(lines[-1]) + cell_len(word) < room:
            lines[-1] += f" {word}"
        else:
            lines += chop_cells(word, room)
    first, *later = lines or [""]
    return [Text(first_prefix + first, style), *(Text(later_prefix + line, style) for line in later)]
