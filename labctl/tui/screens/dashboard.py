"""The main screen: the panels of a layout, on the selected host and its experiment."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl import paths
from labctl.errors import InputError
from labctl.tui.layouts import PANELS, Layout, grid, load_layout, read_layout
from labctl.tui.panels.registry import CATALOGUE
from labctl.tui.screens.base import FILTER, BaseScreen
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import PanelContent, Viewport
from labctl.tui.widgets.panel import PanelView

INTERVALS_S = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0)
_OVERVIEW_SIZE = (110, 34)
_BAR_LINES = 4


class Dashboard(BaseScreen[None]):
    """The other screens and the deeds are imported when they are asked for, to keep the start quick."""

    SHOWS_PROGRESS = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "new", "new", tooltip="Plan and start an experiment (labctl plan, labctl run)"),
        Binding("s", "stop", "stop", tooltip="Stop the experiment, and restore its hosts (labctl stop ID)"),
        Binding("u", "restore", "restore", tooltip="Put a changed host back as it was found (labctl restore HOST)"),
        Binding("R", "reconnect", "reconnect", tooltip="Try the host again now, and ask for what its login needs"),
        Binding("r", "report", "report", tooltip="Open the experiment's report (labctl report ID)"),
        Binding("t", "toggles", "toggles", tooltip="Switch toggles on the host by hand (labctl apply HOST TOGGLE...)"),
        Binding("h", "history", "history", tooltip="Browse all experiments (labctl history)"),
        Binding("a", "add_host", "add host", tooltip="Add a host, and remember it (labctl ui HOST)"),
        Binding("left_square_bracket", "host(-1)", "host", tooltip="Select the host before"),
        Binding("right_square_bracket", "host(1)", "host", tooltip="Select the next host"),
        Binding("p", "layout(1)", "layout", tooltip="Switch to the next layout (--layout NAME)"),
        Binding("P", "layout(-1)", "layout", tooltip="Switch to the layout before"),
        Binding("z,enter", "zoom", "zoom", tooltip="Give the pane the whole screen, or take it back"),
        FILTER,
        Binding("comma", "run(-1)", "run", tooltip="Show the run before: its curve, cores and state"),
        Binding("full_stop", "run(1)", "run", tooltip="Show the next run"),
        Binding("v", "flip", "view", tooltip="The pane's other view: whole texts, the other chart, or events only"),
        Binding("space", "pause", "pause", tooltip="Pause the display; the recording goes on"),
        Binding("x", "forget_host", "drop host", tooltip="Forget the host (labctl ui --forget HOST)"),
        Binding("y", "copy", "copy", tooltip="Copy the command that repeats the experiment"),
        Binding("plus,equals_sign", "pace(-1)", "rate", tooltip="Refresh more often"),
        Binding("minus", "pace(1)", "rate", tooltip="Refresh less often"),
        Binding("escape", "back", "back", tooltip="Leave a filter, a zoom, a run or a watched experiment"),
    ]

    def __init__(self, layout: str | None) -> None:
        super().__init__(
            *(
                PanelView(name, partial(self._draw, name), number=number, filters=CATALOGUE[name].filters)
                for number, name in enumerate(PANELS, 1)
            )
        )
        self._asked = layout
        self._chosen: Layout | None = None
        self._cycled_to: str | None = None
        self._defaults = {
            name: read_layout(paths.shipped("layouts") / f"{name}.toml") for name in ("overview", "compact")
        }
        self._zoomed = False
        self._paused: Snapshot | None = None
        self._inputs: dict[str, object] = {}

    @property
    def scene(self) -> Snapshot:
        return self._paused or super().scene

    def on_mount(self) -> None:
        for name in self._defaults.keys() & {it.stem for it in (paths.home() / "layouts").glob("*.toml")}:
            self._defaults[name] = self._loaded(name) or self._defaults[name]
        if self._asked:
            self._chosen = self._loaded(self._asked)

    def place(self) -> str:
        lab = self.labctl.lab
        parts = ["PAUSED" if self._paused else "", f"watching #{lab.pinned}" if lab.pinned else ""]
        parts.append(f"every {lab.fleet.interval_s:g} s" if lab.fleet.interval_s != 1 else "")
        return "  ".join(filter(None, [*parts, self._cycled().name]))

    def arrangement(self) -> tuple[Layout, Mapping[str, int]]:
        layout = grid(self.current.id or "") if self._zoomed else self._cycled()
        return layout, {"fleet": len(self.scene.hosts) + 3} | dict.fromkeys(PANELS[1:], 8)

    def renew(self) -> None:
        scene, (layout, wanted) = self.scene, self.arrangement()
        moving = not self.board.shows(layout, wanted)
        self.panes["fleet"].point_at(scene.host.name)
        for name, pane in self.panes.items():
            inputs = (CATALOGUE[name].inputs(scene), self.labctl.ink)
            if name in layout.areas and self._inputs.get(name) != inputs:
                self._inputs[name] = inputs
                (pane.outdate if moving else pane.redraw)()

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        lab, scene = self.labctl.lab, self.scene
        standing, host = scene.standing, scene.host
        idle = not lab.pinned and host.link != "measured" and host.name not in lab.changing
        return {
            "stop": lambda: standing and standing.experiment.status == "running",
            "restore": lambda: host.changed and host.link != "measured" and host.name not in lab.changing,
            "reconnect": lambda: host.link == "down",
            "report": lambda: standing,
            "copy": lambda: standing and standing.experiment.command,
            "run": lambda: standing and standing.run,
            "toggles": lambda: idle,
            "forget_host": lambda: idle and len(lab.names) > 1,
            "host": lambda: len(scene.hosts) > 1,
            "flip": lambda: CATALOGUE[self.current.id or ""].flips,
            "back": lambda: lab.pinned or lab.run or self._zoomed or any(it.filter for it in self.panes.values()),
        }

    def on_pane_moved(self, event: PanelView.Moved) -> None:
        if event.pane.row and event.pane.row != self.scene.host.name:
            self._select(event.pane.row)

    def focus_on(self, name: str) -> None:
        """A panel that the layout lacks is shown alone."""
        self._zoomed = self._zoomed or name not in self._cycled().areas
        super().focus_on(name)

    async def action_filter(self) -> None:
        if not self.current.filters:
            self.focus_on("flags")
        await super().action_filter()

    def action_host(self, step: int) -> None:
        names = [it.name for it in self.scene.hosts]
        self._select(names[(names.index(self.scene.host.name) + step) % len(names)])

    def action_run(self, step: int) -> None:
        standing, lab = self.scene.standing, self.labctl.lab
        if standing and standing.run:
            at = max(0, standing.runs.index(standing.run) + step)
            lab.run, self._paused = standing.runs[at].id if at < len(standing.runs) else None, None
            lab.compose()
            self.update()

    def action_layout(self, step: int) -> None:
        """It passes over those that the terminal is too small for."""
        names, (width, height) = list(paths.named_files("layouts")), self.app.size
        now = self._cycled_to or self._cycled().name
        at = names.index(now) if now in names else -1
        for ahead in range(1, len(names) + 1):
            name = names[(at + ahead * step) % len(names)]
            layout = self._loaded(name)
            if not layout or layout.fits(width, height - _BAR_LINES):
                self._cycled_to, self._chosen, self._zoomed = name, layout, False
                break
        self.update()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self.update()

    def action_flip(self) -> None:
        self.current.flipped = not self.current.flipped
        self.current.rewind()

    def action_pause(self) -> None:
        self._paused = None if self._paused else self.scene
        self.update()

    def action_pace(self, step: int) -> None:
        at = INTERVALS_S.index(self.labctl.lab.fleet.interval_s) + step
        self.labctl.set_pace(INTERVALS_S[max(0, min(len(INTERVALS_S) - 1, at))])
        self.update()

    def action_back(self) -> None:
        lab = self.labctl.lab
        if self.clear_filter():
            pass
        elif self._zoomed:
            self._zoomed = False
        elif lab.run:
            lab.run = None
        else:
            lab.pin(None)
        self.labctl.tick()

    def action_copy(self) -> None:
        if self.scene.standing:
            self.labctl.copy(self.scene.standing.experiment.command)

    def action_reconnect(self) -> None:
        self.labctl.lab.fleet.reconnect(self.scene.host.name)
        self.labctl.tick()

    def action_new(self) -> None:
        from labctl.tui.screens.new_experiment import NewExperiment

        self.app.push_screen(NewExperiment(self.labctl.lab))

    def action_history(self) -> None:
        from labctl.tui.screens.history import HistoryPage

        self.app.push_screen(HistoryPage())

    def action_report(self) -> None:
        from labctl.tui.screens.report import open_report

        if self.scene.standing:
            open_report(self.labctl, self.scene.standing.experiment.id)

    def action_stop(self) -> None:
        from labctl.tui.actions.experiments import stop

        if self.scene.standing:
            self.labctl.attempt("stopping", partial(stop, self.labctl, self.scene.standing.experiment))

    def action_toggles(self) -> None:
        from labctl.tui.actions.hosts import apply

        self.labctl.attempt(f"toggles on {self.scene.host.name}", partial(apply, self.labctl, self.scene.host.name))

    def action_restore(self) -> None:
        from labctl.tui.actions.hosts import restore

        self.labctl.attempt(f"restoring {self.scene.host.name}", partial(restore, self.labctl, self.scene.host.name))

    def action_add_host(self) -> None:
        from labctl.tui.actions.hosts import add_host

        self.labctl.attempt("adding a host", partial(add_host, self.labctl))

    def action_forget_host(self) -> None:
        from labctl.tui.actions.hosts import forget_host

        self.labctl.attempt("dropping a host", partial(forget_host, self.labctl, self.scene.host))

    def _draw(self, name: str, pad: Viewport) -> PanelContent:
        return CATALOGUE[name].draw(self.scene, pad)

    def _select(self, name: str) -> None:
        self._paused = None
        self.labctl.lab.select(name)
        self.update()

    def _cycled(self) -> Layout:
        """The user's choice; until there is one, the default for the terminal's size."""
        roomy = all(size >= least for size, least in zip(self.app.size, _OVERVIEW_SIZE, strict=True))
        return self._chosen or self._defaults["overview" if roomy else "compact"]

    def _loaded(self, name: str) -> Layout | None:
        try:
            return load_layout(name)
        except InputError as error:
            self.labctl.say(f"{error}\nThe default layout is shown instead.", warning=True)
            return None
