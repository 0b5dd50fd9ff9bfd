"""What all panels share: the keys that move in them, a filter and a palette."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from labctl.tui.theme import Palette, palette_for

_ALL_THE_WAY = 1_000_000_000


class Panel(Widget, inherit_bindings=False):
    """A framed part of a screen, which gets its content from a drawing function."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("pageup,ctrl+b", "page(-1)", "A page up", show=False),
        Binding("pagedown,ctrl+f", "page(1)", "A page down", show=False),
        Binding("home,g", f"move(-{_ALL_THE_WAY})", "To the top", show=False),
        Binding("end,G", f"move({_ALL_THE_WAY})", "To the end", show=False),
    ]

    @dataclass
    class CursorMoved(Message):
        """The cursor is on another row."""

        panel: "Panel"

    def __init__(self, name: str, *, number: int = 0, filterable: bool = False) -> None:
        """`name` is the panel's name in a layout. `number` is the digit that focuses it, shown before its title."""
        super().__init__(name=name, id=name)
        self.area = name
        self.number = number
        self.filterable = filterable
        self.filter = ""
        self.palette: Palette = palette_for()
        self.cursor_key: str | None = None
        """The key of the row under the cursor, in a panel that has one."""

    @property
    def focus_target(self) -> Widget:
        """The widget that takes the focus for this panel."""
        return self

    @abstractmethod
    def redraw(self) -> None:
        """Call the drawing function again, because what it shows may have changed."""

    @abstractmethod
    def action_move(self, step: int) -> None:
        """Move the cursor by `step` rows. Without a cursor, scroll by that many lines."""

    @abstractmethod
    def action_page(self, direction: int) -> None:
        """Move a page up (-1) or down (1)."""

    def reset(self) -> None:
        """Redraw from the start, because the panel now shows something else."""
        self.redraw()

    def set_filter(self, text: str) -> None:
        """Show only what has the words of `text`."""
        if text != self.filter:
            self.filter = text
            self.reset()

    def set_palette(self, palette: Palette) -> None:
        """Draw with these colours and glyphs from now on."""
        if palette is not self.palette:
            self.palette = palette
            self.redraw()
