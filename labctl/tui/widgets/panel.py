"""A framed, scrolling area of text, with a cursor where its lines are choices.

One widget draws all its lines, and repaints only those that changed: a widget for each row or core costs forty times
as much.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from labctl.tui.text import Line, PanelContent, Viewport, fit, length, span
from labctl.tui.widgets.access import lab_app

_WHEEL_LINES = 3


class PanelView(Widget, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "A page up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "A page down", show=False),
        Binding("home,g", "move(-1000000000)", "To the top", show=False),
        Binding("end,G", "move(1000000000)", "To the end", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The user has put the cursor on another row."""

        pane: "PanelView"

    def __init__(
        self, name: str, draw: Callable[[Viewport], PanelContent], *, number: int = 0, filters: bool = False
    ) -> None:
        super().__init__(id=name)
        self.filters = filters
        self.filter = ""
        self.flipped = False
        self.row: str | None = None
        """What the cursor is on."""
        self._draw, self._number = draw, number
        self._drawn: tuple[Viewport, PanelContent] | None = None
        self._top = 0
        self._at_end = True
        self._framed: list[Line] = []
        self._strips: dict[int, Strip] = {}

    def redraw(self) -> None:
        """What it shows has changed."""
        self._drawn = None
        self._repaint()

    def outdate(self) -> None:
        """As `redraw`, but put off until it is painted, since its size is about to change."""
        self._drawn = None
        self.refresh()

    def rewind(self) -> None:
        """It shows something else now."""
        self._top, self._at_end = 0, True
        self.redraw()

    def point_at(self, row: str) -> None:
        if row != self.row:
            self.row = row
            self._repaint()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own way would put borders, padding and filters on each line, for a third of a frame's time."""
        if not self._drawn or self._drawn[0] != self._pad() or not self._framed:
            self._framed, self._strips = self._frame(), {}
        width, base = self.size.width, lab_app(self).ink.base
        for y in crop.line_range:
            if y not in self._strips:
                line = self._framed[y] if y < len(self._framed) else [Segment(" " * width)]
                self._strips[y] = Strip(Segment.simplify(Segment.apply_style(line, base)), width)
        return [self._strips[y].crop(crop.x, crop.right) for y in crop.line_range]

    def watch_has_focus(self, _: bool) -> None:
        """No style sheet depends on the focus here, so Textual's restyling is passed over."""
        self._repaint()

    def action_move(self, step: int) -> None:
        drawing = self._drawing()
        if drawing.rows:
            at = max(0, min(len(drawing.rows) - 1, self._cursor(drawing) + step))
            self._choose(drawing.rows[at])
        else:
            self._top += step
            self._at_end = self._top + self._room(drawing) >= len(drawing.lines)
            self._repaint()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self._room(self._drawing()) - 1))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        drawing = self._drawing()
        at = event.y - 1 - len(drawing.head)
        if 0 <= at < min(self._room(drawing), len(drawing.rows or ()) - self._top) and drawing.rows:
            self._choose(drawing.rows[self._top + at])

    def _choose(self, row: str) -> None:
        if row != self.row:
            self.point_at(row)
            self.post_message(self.Moved(self))

    def _pad(self) -> Viewport:
        width, height = self.size
        return Viewport(max(1, width - 4), max(0, height - 2), lab_app(self).ink, self.filter, self.flipped)

    def _drawing(self) -> PanelContent:
        pad = self._pad()
        if not self._drawn or self._drawn[0] != pad:
            self._drawn = pad, self._draw(pad)
            rows = self._drawn[1].rows
            if rows is not None and self.row not in rows and (rows or self.row):
                self.row = rows[0] if rows else None
                self.post_message(self.Moved(self))
        return self._drawn[1]

    def _cursor(self, drawing: PanelContent) -> int:
        return drawing.rows.index(self.row) if drawing.rows and self.row in drawing.rows else -1

    def _room(self, drawing: PanelContent) -> int:
        return max(min(1, self.size.height - 2), self.size.height - 2 - len(drawing.head) - len(drawing.foot))

    def _repaint(self) -> None:
        if not self.is_mounted or not self.display or not self.size.area:
            self._framed = []
            return
        before, self._framed = self._framed, self._frame()
        if len(before) != len(self._framed):
            self._strips = {}
            self.refresh()
        elif changed := [y for y, line in enumerate(self._framed) if line != before[y]]:
            self._strips = {y: it for y, it in self._strips.items() if y not in changed}
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def _frame(self) -> list[Line]:
        drawing, ink = self._drawing(), lab_app(self).ink
        width, height = self.size
        if width < 8 or height < 2:
            return []
        room, cursor = self._room(drawing), self._cursor(drawing)
        if cursor >= 0:
            self._top = max(min(self._top, cursor), cursor - room + 1)
        elif drawing.tail and self._at_end:
            self._top = len(drawing.lines)
        self._top = top = max(0, min(self._top, len(drawing.lines) - room))
        indent = [] if drawing.rows is None else [Segment("  ")]
        body = [fit([*indent, *line], width - 4) for line in drawing.lines[top : top + room]]
        if cursor >= 0 and body:
            marked = [Segment("▸ ", ink.key), *body[cursor - top][1:]]
            body[cursor - top] = list(Segment.apply_style(marked, ink.cursor)) if self.has_focus else marked
        body += [[Segment(" " * (width - 4))]] * (room - len(body))
        head = [fit([*indent, *line], width - 4) for line in drawing.head]
        inside = [*head, *body, *(fit(line, width - 4) for line in drawing.foot)][: height - 2]

        box, style = ("┏┓┗┛━┃", ink.accent) if self.has_focus and not ink.colour else ("╭╮╰╯─│", ink.frame)
        style = ink.accent if self.has_focus else style
        left, right = Segment(f"{box[5]} ", style), Segment(f" {box[5]}", style)
        title = [span(f"{self._number} " if self._number else "", ink.key), span(drawing.title, ink.bold)]
        searched = [span(f"/{self.filter}", ink.warn)] if self.filter else []
        above, below = top, len(drawing.lines) - top - room
        more = "  ".join(f"{arrow} {count}" for arrow, count in (("↑", above), ("↓", below)) if count > 0)
        return [
            _rule(title, list(drawing.note), box[0] + box[4] + box[1], width, style),
            *([left, *line, right] for line in inside),
            _rule(searched, [span(more, ink.faint)] if more else [], box[2] + box[4] + box[3], width, style),
        ]


def _rule(left: Line, right: Line, glyphs: str, width: int, style: Style) -> Line:
    """A frame's top or bottom, with text at either end. The right one gives way, a part at a time."""
    start, line, end = list(glyphs)
    space = Segment(" ")
    if length(left) > width - 5:
        left = fit(left, width - 5)
    left = [space, *left, space] if left else []
    while right and length(left) + length(right) + 5 > width:
        right = right[:-1]
    right = [space, *right, space] if right else []
    gap = line * (width - 2 - length(left) - length(right))
    return [Segment(start, style), *left, Segment(gap, style), *right, Segment(end, style)]
