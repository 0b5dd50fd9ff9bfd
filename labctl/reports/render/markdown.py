"""Draw blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from labctl.reports.blocks import (
    Block,
    Bullets,
    Cell,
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
from labctl.reports.render.text_tables import one_line
from labctl.text import printable

_CHART_WIDTH = 80
_SPECIAL = re.compile(
    r"""
    [\\`*\[\]<>|~&$#]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore within a word, as in a metric's name, starts no emphasis.
    | ^[-+=]
    """,
    re.VERBOSE,
)
_NUMBERED_ITEM = re.compile(r"^(\d+)([.)] )")
_LABCTL_COMMAND = re.compile(r"(?<![`\\])`(labctl [^`]+)`(?!`)")


def as_markdown(blocks: Iterable[Block]) -> str:
    """Return the blocks as Markdown, in which names and messages stay text."""
    return "\n\n".join(map(_draw, blocks))


def _draw(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escape(one_line(text))}"
        case Paragraph(text, tone):
            return f"> {_prose(text)}" if tone in ("warning", "danger") else _prose(text)
        case Bullets(items):
            return "\n".join(f"- {_prose(item)}" for item in items)
        case Lines(lines):
            return "\n".join(f"{'  ' * line.indent}- {_prose(line.text)}" for line in lines)
        case Command(text):
            return _code_block([printable(text)], "sh")
        case Table():
            return _table(block)
        case StackedBars():
            return _table(block.table())
        case Forest():
            return _code_block((line.plain for line in text_charts.draw_forest(block, _CHART_WIDTH, {})), "text")
        case LineChart():
            return _code_block((line.plain for line in text_charts.draw_line_chart(block, _CHART_WIDTH)), "text")


def _table(table: Table) -> str:
    other_columns = len(table.header) - 1
    alignment = "---:" if table.numeric else "---"
    rows = [[_escape(one_line(name)) for name in table.header], ["---", *[alignment] * other_columns]]
    for row in table.cells():
        if len(row) == 1:
            rows.append([f"**{_cell(row[0])}**", *[""] * other_columns])
        else:
            rows.append([_cell(cell) for cell in row])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Cell) -> str:
    return _escape(one_line(f"{cell.text} ({cell.detail})" if cell.detail else cell.text))


def _code_block(lines: Iterable[str], language: str) -> str:
    """Return a fenced code block, whose fence is longer than any run of backticks in it."""
    body = "\n".join(line.rstrip() for line in lines)
    longest = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _prose(text: str) -> str:
    """Return escaped text in which labctl's own commands stay code."""
    parts = _LABCTL_COMMAND.split(one_line(text))
    return "".join(f"`{part}`" if index % 2 else _escape(part) for index, part in enumerate(parts))


def _escape(text: str) -> str:
    """Put a backslash before each character that Markdown would act on."""
    return _NUMBERED_ITEM.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", text))
