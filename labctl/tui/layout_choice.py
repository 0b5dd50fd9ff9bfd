"""Which layout the dashboard shows."""

from collections.abc import Callable

from labctl import paths
from labctl.errors import InputError
from labctl.tui.layouts import Layout, load_layout, read_layout

_OVERVIEW_MIN_WIDTH, _OVERVIEW_MIN_HEIGHT = 110, 34
_BAR_LINES = 4
"""The most that the status bar and the footer usually take."""


class LayoutChoice:
    """The layout that the user has chosen or, until then, the default for the terminal's size."""

    def __init__(self, name: str | None, warn: Callable[[str], None]) -> None:
        """`warn` is given a message for each layout that is broken."""
        self._warn = warn
        self._overview, self._compact = self._load_default("overview"), self._load_default("compact")
        self._chosen = self._load(name) if name else None
        self._stepped_to: str | None = None
        """Also set for a broken layout, so that the next step goes past it."""

    def current(self, width: int, height: int) -> Layout:
        """Return the layout to show on a terminal of this size."""
        if self._chosen:
            return self._chosen
        return self._overview if width >= _OVERVIEW_MIN_WIDTH and height >= _OVERVIEW_MIN_HEIGHT else self._compact

    def step(self, step: int, width: int, height: int) -> None:
        """Choose the next (1) or the previous (-1) layout, skipping those that the terminal is too small for."""
        names = list(paths.named_files("layouts"))
        current = self._stepped_to or self.current(width, height).name
        index = names.index(current) if current in names else -1
        for distance in range(1, len(names) + 1):
            name = names[(index + distance * step) % len(names)]
            layout = self._load(name)
            if not layout or layout.fits(width, height - _BAR_LINES):
                self._stepped_to, self._chosen = name, layout
                return

    def _load_default(self, name: str) -> Layout:
        """Return the user's layout of this name, or the shipped one if there is none or it is broken."""
        return self._load(name) or read_layout(paths.shipped("layouts") / f"{name}.toml")

    def _load(self, name: str) -> Layout | None:
        try:
            return load_layout(name)
        except InputError as error:
            self._warn(f"{error}\nThe default layout is shown instead.")
            return None
