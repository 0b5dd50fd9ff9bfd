"""The keys at the bottom of every screen."""

from typing import Any

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer

from labctl.tui.keys import shown_bindings

_NEVER_DROPPED = ("back", "help", "quit")
_GAP = 2


class KeyFooter(Footer):
    """Textual's footer, with as many keys as fit on its line. The help lists the others."""

    DEFAULT_CSS = """
    KeyFooter { background: $background; padding-left: 1; }
    KeyFooter.-compact FooterKey { margin-right: 2; }
    """

    def __init__(self) -> None:
        super().__init__(show_command_palette=False, compact=True)
        self._shown: list[Binding] = []

    def compose(self) -> ComposeResult:
        # Textual makes one widget for each action that is shown, in this order.
        actions = [active.binding.action for active in self.screen.active_bindings.values() if active.binding.show]
        widgets = dict(zip(dict.fromkeys(actions), super().compose(), strict=False))
        self._shown = [binding for binding in self._fitting_bindings() if binding.action in widgets]
        return [widgets[binding.action] for binding in self._shown]

    def bindings_changed(self, screen: Screen[Any]) -> None:
        """Rebuild the footer only if its keys differ. Textual would at every change of focus, for 5 ms a key."""
        if self._fitting_bindings() != self._shown:
            super().bindings_changed(screen)

    def _fitting_bindings(self) -> list[Binding]:
        bindings = shown_bindings(self.screen)
        optional = [binding for binding in bindings if binding.description not in _NEVER_DROPPED]
        required = [binding for binding in bindings if binding.description in _NEVER_DROPPED]
        room = self.app.size.width + _GAP - 1 - sum(map(self._width_of, required))
        fitting = []
        for binding in optional:
            room -= self._width_of(binding)
            if room >= 0:
                fitting.append(binding)
        return fitting + required

    def _width_of(self, binding: Binding) -> int:
        return cell_len(f"{self.app.get_key_display(binding)} {binding.description}") + _GAP
