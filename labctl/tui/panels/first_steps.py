"""What the `compare` panel shows for a host on which nothing has been measured yet."""

from labctl.hosts.login import LOCAL
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.text import Line, span, wrap


def draw(host: str, viewport: Viewport) -> PanelContent:
    """Draw the keys that a new user needs first."""
    palette = viewport.palette
    command = "labctl run quick" if host == LOCAL else f"labctl run quick -H {host}"
    steps = {
        "n": "then r runs `quick`: pgbench with and without extra hardening, in about 90 s, with no root and "
        f"no reboot. In a shell: {command}",
        "a": "adds a server that you can reach over SSH",
        "t": "shows the mitigations that can be switched on this host",
    }
    gap: list[Line] = [[]] if viewport.height > 9 else []
    lines = gap + wrap(f"Nothing has been measured on {host} yet.", viewport.width, palette.bold)
    for key, text in steps.items():
        lines += gap + wrap(text, min(viewport.width, 100), prefix=[span(f"{key}  ", palette.highlight)])
    return PanelContent("What do the mitigations cost?", lines)
