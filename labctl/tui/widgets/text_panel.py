"""A panel of text that scrolls: a report, a plan, or a program's output."""

from collections.abc import Callable

from rich.console import Group
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import RichLog

from labctl.tui.content import TextContent, Viewport
from labctl.tui.widgets.framed_panel import FramedPanel


class _Log(RichLog, inherit_bindings=False):
    """A RichLog without keys of its own, which the panel scrolls."""


class TextPanel(FramedPanel):
    """Shows a `TextContent` in a RichLog, and draws it again when the size changes."""

    DEFAULT_CSS = """
    TextPanel > RichLog {
        height: 1fr;
        padding-left: 1;
        overflow: hidden auto;
        scrollbar-gutter: stable;
        background: $background;
        &:focus { background-tint: transparent; }
    }
    """

    def __init__(
        self, name: str, draw: Callable[[Viewport], TextContent], *, number: int = 0, filterable: bool = False
    ) -> None:
        super().__init__(name, number=number, filterable=filterable)
        self._draw = draw
        self._text = _Log(wrap=True, min_width=1, auto_scroll=False)

    @property
    def focus_target(self) -> Widget:
        return self._text

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._footer

    def redraw(self) -> None:
        if not self.size:
            return
        viewport = self.viewport()
        content = self._draw(viewport)
        self.set_labels(content.title, content.note)
        self.set_footer(content.footer)
        scroll_y = self._text.scroll_y
        self._text.clear().write(Group(*content.body), width=viewport.width)
        self._text.scroll_to(y=scroll_y, animate=False)

    def reset(self) -> None:
        self._text.scroll_to(y=0, animate=False)
        self.redraw()

    def action_move(self, step: int) -> None:
        self._text.scroll_to(y=self._text.scroll_y + step, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self._text.size.height - 1))
