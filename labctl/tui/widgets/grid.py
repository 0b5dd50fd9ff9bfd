"""A container that places its panels according to a layout."""

from collections.abc import Mapping

from textual import layout as textual_layout
from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.widget import Widget

from labctl.tui.layouts import Layout
from labctl.tui.widgets.panel import Panel


class _NamedAreas(textual_layout.Layout):
    """Gives each child the area that has its name. Textual's own grid can only place children in their order."""

    name = "areas"

    def __init__(self) -> None:
        self.layout: Layout | None = None
        self.auto_heights: Mapping[str, int] = {}

    def arrange(
        self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True
    ) -> textual_layout.ArrangeResult:
        areas = self.layout.place(size.width, size.height, self.auto_heights) if self.layout else {}
        return [
            textual_layout.WidgetPlacement(Region(*areas[child.name]), NULL_OFFSET, NULL_SPACING, child)
            for child in children
            if child.name in areas
        ]


class PanelGrid(Widget):
    """Shows the panels that its layout names, and hides the others."""

    DEFAULT_CSS = "PanelGrid { height: 1fr; overflow: hidden; }"
    BLANK = True  # or Textual styles each line of a background that the panels cover

    def __init__(self, *panels: Panel) -> None:
        super().__init__(*panels)
        self._panels = {panel.area: panel for panel in panels}
        self._areas = _NamedAreas()

    @property
    def layout(self) -> textual_layout.Layout:
        return self._areas

    def has_layout(self, layout: Layout, auto_heights: Mapping[str, int]) -> bool:
        """Return True if `set_layout` with these would move nothing."""
        return (layout, auto_heights) == (self._areas.layout, self._areas.auto_heights)

    def set_layout(self, layout: Layout, auto_heights: Mapping[str, int]) -> None:
        """Place the panels. `auto_heights` has the height that each panel needs in an `auto` row."""
        if self.has_layout(layout, auto_heights):
            return
        self._areas.layout, self._areas.auto_heights = layout, auto_heights
        for name, panel in self._panels.items():
            panel.display = name in layout.areas
        # Textual arranges a container again only when one of its children asks for that.
        self._panels[next(iter(layout.areas))].refresh(layout=True)
