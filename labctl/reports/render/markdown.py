"""Reports as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from labctl.reports.blocks import (
    Block,
    Bullets,
    Cell,
    Command,
    Forest,
    Heading,
    LineChart,
    Paragraph,
    StackedBars,
    Table,
)
from labctl.reports.render import text_charts
from labctl.reports.render.text_tables import one_line
from labctl.text import printable

_CHART_WIDTH = 80
# An underscore within a word, as in a metric's name, starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )")
_CODE = re.compile(r"(?<![`\\])`(labctl [^`]+)`(?!`)")


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escaped(text)}"
        case Paragraph(text, tone):
            return f"> {_prose(text)}" if tone == "warning" else _prose(text)
        case Bullets(items):
            return "\n".join(f"- {_prose(item)}" for item in items)
        case Command(text):
            return _fenced([printable(text)], "sh")
        case Table():
            return _table(block)
        case StackedBars():
            return _table(block.table())
        case Forest():
            return _fenced(text_charts.forest_lines(block, _CHART_WIDTH), "text")
        case LineChart():
            return _fenced(text_charts.curve_lines(block, _CHART_WIDTH), "text")


def _table(table: Table) -> str:
    def text(cell: Cell) -> str:
        return _escaped(f"{cell.text} ({cell.detail})" if cell.detail else cell.text)

    more = len(table.header) - 1
    rows = [[*map(_escaped, table.header)], ["---", *["---:" if table.figures else "---"] * more]]
    rows += [[f"**{text(row[0])}**", *[""] * more] if len(row) == 1 else [*map(text, row)] for row in table.cells()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _fenced(lines: Sequence[str], language: str) -> str:
    body = "\n".join(line.rstrip() for line in lines)
    fence = "`" * max([3, *(len(it) + 1 for it in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _prose(text: str) -> str:
    parts = _CODE.split(one_line(text))
    return "".join(f"`{part}`" if index % 2 else _backslashed(part) for index, part in enumerate(parts))


def _escaped(text: str) -> str:
    return _backslashed(one_line(text))


def _backslashed(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        # Only at the start of a line could "1. " begin a list.
        return match[0] if match[0] in ".)" and not text[: match.start()].isdecimal() else f"\\{match[0]}"

    return _MARKUP.sub(escape, text)
