"""A container that puts its panes where a layout says."""

from collections.abc import Mapping

from textual import layout as arranging
from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.widget import Widget

from labctl.tui.layouts import Layout
from labctl.tui.widgets.panel import PanelView


class _Areas(arranging.Layout):
    name = "areas"

    def __init__(self) -> None:
        self.grid: Layout | None = None
        self.wanted: Mapping[str, int] = {}

    def arrange(
        self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True
    ) -> arranging.ArrangeResult:
        places = self.grid.place(size.width, size.height, self.wanted) if self.grid else {}
        return [
            arranging.WidgetPlacement(Region(*places[it.id]), NULL_OFFSET, NULL_SPACING, it)
            for it in children
            if it.id in places and it.id
        ]


class PanelGrid(Widget):
    DEFAULT_CSS = "Board { height: 1fr; overflow: hidden; }"
    BLANK = True  # or Textual styles each line of a background that the panes cover

    def __init__(self, *panes: PanelView) -> None:
        super().__init__(*panes)
        self.panes = {it.id or "": it for it in panes}
        self._areas = _Areas()

    @property
    def layout(self) -> arranging.Layout:
        return self._areas

    def shows(self, grid: Layout, wanted: Mapping[str, int]) -> bool:
        return (grid, wanted) == (self._areas.grid, self._areas.wanted)

    def show(self, grid: Layout, wanted: Mapping[str, int]) -> None:
        """`wanted` has the heights for the layout's `auto` rows."""
        if not self.shows(grid, wanted):
            self._areas.grid, self._areas.wanted = grid, wanted
            for name, pane in self.panes.items():
                pane.display = name in grid.areas
            # Textual arranges a container afresh only when one of its children asks for that.
            self.panes[next(iter(grid.areas))].refresh(layout=True)
