"""The app with its own type, for the widgets and screens that it imports."""

from typing import TYPE_CHECKING, cast

from textual.dom import DOMNode

if TYPE_CHECKING:
    from labctl.tui.app import LabApp


def lab_app(node: DOMNode) -> "LabApp":
    return cast("LabApp", node.app)
