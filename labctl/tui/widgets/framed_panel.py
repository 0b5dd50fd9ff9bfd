"""The base of the panels that hold Textual's own widgets inside Textual's own border."""

from rich.text import Text
from textual.widgets import Static

from labctl.tui.content import Viewport
from labctl.tui.text import plain
from labctl.tui.widgets.panel import Panel


class FramedPanel(Panel):
    """A panel with a title in its top border, the filter and a note in the bottom one, and an optional fixed footer."""

    DEFAULT_CSS = """
    FramedPanel {
        border: round $frame;
        border-title-color: $foreground;
        border-subtitle-color: $faint;
        &:focus-within { border: round $primary; }
        &:focus-within:nocolor { border: heavy $primary; }
        & > .footer { dock: bottom; height: auto; padding: 0 1; display: none; }
    }
    """

    def __init__(self, name: str, *, number: int = 0, filterable: bool = False) -> None:
        super().__init__(name, number=number, filterable=filterable)
        self._footer = Static(classes="footer")

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self) -> None:
        self.focus_target.focus(scroll_visible=False)

    def viewport(self) -> Viewport:
        """Return the room for content, which leaves a column free on each side."""
        return Viewport(max(1, self.size.width - 2), self.size.height, self.palette, self.filter)

    def set_labels(self, title: str, note: str) -> None:
        """Write the title and the note into the border."""
        number = plain(f"{self.number} " if self.number else "", self.palette.highlight)
        self.border_title = Text.assemble(number, plain(title, self.palette.bold))
        parts = [plain(f"/{self.filter}", self.palette.warning)] if self.filter else []
        if note:
            parts.append(plain(note))
        self.border_subtitle = Text("  ").join(parts) if parts else None

    def set_footer(self, text: Text | None) -> None:
        """Show text below the part that scrolls, or nothing for None."""
        self._footer.display = text is not None
        self._footer.update(text or "")
