"""Reports as one HTML file, with no script and nothing to fetch."""

import re
from collections.abc import Sequence
from importlib import resources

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
from labctl.reports.render import html_charts
from labctl.reports.render.markup import Markup, tag

_HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
"""
_MOST_COLUMNS = 6
"""Of figures, beside the first: as many as fit on paper."""


def as_html(blocks: Sequence[Block]) -> str:
    title = next((it.text for it in blocks if isinstance(it, Heading)), "labctl")
    style = resources.files("labctl.reports.render").joinpath("report.css").read_text(encoding="utf-8")
    head = tag("head", Markup(_HEAD), tag("title", title), tag("style", Markup(style)))
    body = tag("body", tag("main", (Markup(f"\n{_block(block)}") for block in blocks)))
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}"


def _block(block: Block) -> Markup:
    match block:
        case Heading(text, level):
            return tag(f"h{level}", text)
        case Paragraph(text, tone):
            return tag("p", _prose(text), class_=tone)
        case Bullets(items, tone):
            return tag("ul", (tag("li", _prose(item)) for item in items), class_=tone)
        case Command(text):
            return tag("pre", tag("code", text))
        case Table():
            return _table(block)
        case StackedBars():
            return tag("div", html_charts.shares(block), _table(block.table()))
        case Forest():
            return html_charts.forest(block)
        case LineChart():
            return html_charts.curves(block)


def _prose(text: str) -> list[str]:
    return [tag("code", part) if index % 2 else part for index, part in enumerate(re.split(r"`([^`]+)`", text))]


def _table(table: Table) -> Markup:
    """One that has too many columns comes in parts of even size."""
    count = len(table.header) - 1
    parts = -(-count // _MOST_COLUMNS)
    size = -(-count // parts)
    tables = (_part(table, slice(start, start + size)) for start in range(1, count + 1, size))
    return tag("div", tables, class_="scroll")


def _part(table: Table, columns: slice) -> Markup:
    names = [table.header[0], *table.header[columns]]
    head = tag("thead", tag("tr", (tag("th", name, scope="col") for name in names))) if any(names) else ""
    rows = [
        tag("tr", tag("th", _cell(row[0]), scope="row"), (tag("td", _cell(it)) for it in row[columns]))
        if row[1:]
        else tag("tr", tag("th", row[0].text, colspan=len(names)), class_="group")
        for row in table.cells()
    ]
    return tag("table", head, tag("tbody", rows), class_="figures" if table.figures else "words")


def _cell(cell: Cell) -> list[str]:
    return [tag("span", cell.text, class_=cell.verdict), *([" ", tag("small", cell.detail)] if cell.detail else [])]
