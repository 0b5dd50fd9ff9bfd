"""Reports as plain text."""

import re
from collections.abc import Iterable, Sequence

from labctl.analysis.summary import Summary
from labctl.reports import report
from labctl.reports.blocks import Block, Bullets, Command, Forest, Heading, LineChart, Paragraph, StackedBars, Table
from labctl.reports.render import text_charts
from labctl.reports.render.text_tables import one_line, table_lines, wrapped
from labctl.text import printable

_WIDEST_PROSE = 100


def report_text(summaries: Sequence[Summary], width: int = 80, charts: bool = False, *, brief: bool = False) -> str:
    """Without colour or control characters. `brief` is the short form, which `labctl run` ends with."""
    return as_text((report.brief_report if brief else report.full_report)(summaries), width, charts)


def as_text(blocks: Iterable[Block], width: int = 80, charts: bool = False) -> str:
    lines: list[str] = []
    for block in blocks:
        if own := _lines(block, max(40, width), charts):
            lines += own if isinstance(block, Heading) and block.level > 1 else [*own, ""]
    return "\n".join(line.rstrip() for line in lines).rstrip()


def _lines(block: Block, width: int, charts: bool) -> list[str]:
    match block:
        case Heading(text, level):
            lines = _wrapped(text, width)
            return [*lines, "=-"[level - 1] * max(map(len, lines), default=0)] if level < 3 else lines
        case Paragraph(text):
            return _wrapped(text, width)
        case Bullets(items):
            return [line for item in items for line in _wrapped(item, width, "- ")]
        case Command(text):
            return [f"  {printable(text)}"]
        case Table():
            return table_lines(block, width)
        case StackedBars():
            return table_lines(block.table(), width)
        case Forest():
            return text_charts.forest_lines(block, width) if charts else []
        case LineChart():
            return text_charts.curve_lines(block, width) if charts else table_lines(block.table(), width)


def _wrapped(text: str, width: int, bullet: str = "") -> list[str]:
    """A command stays on one line, so that it can be copied."""
    words = re.findall(r"(?:`[^`]{1,60}`|[^ ])+", one_line(text))
    first, *rest = wrapped(words, min(width, _WIDEST_PROSE) - len(bullet))
    return [bullet + first, *(" " * len(bullet) + line for line in rest)]
