import io

import pytest
from rich.console import Console
from rich.style import Style

from labctl.reports.blocks import Cell, Heading, Line, Lines, Paragraph, Table
from labctl.reports.history_table import history_table
from labctl.reports.render.html import as_html
from labctl.reports.render.markdown import as_markdown
from labctl.reports.render.text import RichBlocks, as_text, styled_lines
from labctl.reports.render.text_charts import interval_bar
from labctl.reports.report import brief_report
from tests.reports.examples import BASE, runs, scaled, summary_of

STYLES = {"heading": "bold", "danger": "red", "slower": "magenta", "faster": "green"}
PLAN = Lines([Line("db1"), Line("<b>pti=off</b> " + "and more " * 5, "danger", indent=1)])


def texts_by_colour(blocks):
    console = Console(file=io.StringIO(), width=80)
    texts = {}
    for segment in console.render(RichBlocks(blocks, STYLES)):
        if (segment.style or Style()).color:
            texts.setdefault(segment.style.color.name, []).append(segment.text)
    return texts


def test_styles_come_from_the_blocks_and_not_from_their_words():
    summary = summary_of(runs({"as-is": BASE, "slower": scaled(1.25, noise=0)}), host={"restored": False})
    texts = texts_by_colour(brief_report([summary]))
    assert texts == {"red": ["db1 is NOT restored; run `labctl restore db1`."], "green": ["125.0%", "faster"]}


def test_text_is_never_taken_for_rich_markup():
    name = "[red]x[/red] :smile:"
    blocks = [Heading(name, 3), Paragraph(name), Table([name, ""], [[name], [name, Cell(name)]], numeric=False)]
    assert as_text(blocks).count(name) == 6
    assert texts_by_colour(blocks) == {}


@pytest.mark.parametrize("width", [30, 40, 57, 80])
def test_a_wide_table_is_split_and_no_number_is_cut(width):
    numbers = [f"{column},234,567.8%" for column in range(1, 10)]
    table = Table(["case", *(f"profile number {column}" for column in range(9))], [["a title"], ["label", *numbers]])
    lines = styled_lines([table], width, {})
    assert max(line.cell_len for line in lines) <= width
    assert [word for line in lines if "label" in line.plain for word in line.plain.split()[1:]] == numbers


def test_lines_keep_their_indent_in_every_format():
    assert as_text([PLAN], 40).splitlines() == [
        "db1",
        "  <b>pti=off</b> and more and more and",
        "    more and more and more",
    ]
    assert as_markdown([PLAN]).startswith("- db1\n  - \\<b\\>pti=off")
    assert '<div class="danger" style="margin-left: 1rem">&lt;b&gt;pti=off' in as_html([PLAN])


@pytest.mark.parametrize(
    ("value", "low", "high", "bar"),
    [(2, 0, 4, "├─●─┤│     "), (7, 3, 99, "   ├─┼─●──>"), (8, None, None, "     │  ○  ")],
)
def test_interval_bars_are_drawn_to_scale(value, low, high, bar):
    assert interval_bar(value, low, high, reference=5, span=(0, 10), width=11) == bar


def test_the_history_gives_the_highest_cost_and_warns_of_an_unrestored_host():
    measured = runs({"as-is": BASE, "no-pti": scaled(1.1), "all-off": scaled(1.25)})
    text = as_text([history_table([summary_of(measured, host={"restored": False}, note="new BIOS")])], 120)
    assert "NOT RESTORED; all-off: mitigations cost 20% (highest of 2)" in text
    assert "note: new BIOS" in text
