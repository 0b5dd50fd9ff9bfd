"""Each panel's drawing function, and what in a scene it depends on."""

from collections.abc import Callable
from dataclasses import dataclass

from labctl.tui.panels import chart, compare, cores, fleet, host, log, plotting
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import PanelContent, Viewport


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Snapshot, Viewport], PanelContent]
    inputs: Callable[[Snapshot], object]
    """It is drawn again only when these change."""
    filters: bool = False
    flips: str = ""
    """What its other view shows."""


def _facts(scene: Snapshot) -> object:
    return scene.host.name, scene.host.facts, scene.host.profile, scene.host.link, scene.host.error


CATALOGUE = {
    "fleet": Panel(fleet.draw, lambda scene: (scene.hosts, int(scene.now)), filters=True),
    "host": Panel(host.draw_host, lambda scene: (_facts(scene), scene.host.age(int(scene.now)))),
    "flags": Panel(host.draw_flags, _facts, filters=True),
    "vulnerabilities": Panel(
        host.draw_vulnerabilities,
        lambda scene: (_facts(scene), host.opened(scene)),
        filters=True,
        flips="the kernel's whole text",
    ),
    "cores": Panel(cores.draw, lambda scene: (scene.host, scene.host.age(int(scene.now)))),
    "chart": Panel(
        chart.draw, lambda scene: (scene.standing, scene.host, plotting.loaded()), flips="the other chart first"
    ),
    "compare": Panel(compare.draw, lambda scene: (scene.standing, scene.host.name)),
    "log": Panel(log.draw, lambda scene: scene.log, filters=True, flips="events only"),
}
