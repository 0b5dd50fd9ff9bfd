"""Which hosts and experiments are in view, and where each one's data comes from."""

import time
from collections.abc import Sequence
from dataclasses import replace

from labctl.errors import HistoryError, InputError
from labctl.history.store import History
from labctl.hosts.login import LOCAL, Login, parse_address
from labctl.model.experiment import Experiment
from labctl.tui.state.experiment_reader import ExperimentReader
from labctl.tui.state.host_monitor import HostMonitor, differences
from labctl.tui.state.snapshot import HostView, Snapshot


def remember(history: History, add: Sequence[str] = (), forget: Sequence[str] = ()) -> None:
    """Read and written in one go, since another terminal may do the same."""
    with history.db.transaction():
        known = dict.fromkeys([*(history.remembered_hosts() or [LOCAL]), *add])
        history.remember_hosts([name for name in known if name not in forget])


class AppState:
    """A host that is being measured is read from the history, so that it has one sampler. The others are sampled."""

    def __init__(self, history: History, hosts: Sequence[str] = (), experiment: int | None = None) -> None:
        self.history = history
        self.login = Login()
        self.fleet = HostMonitor(self.login)
        self.names = list(dict.fromkeys(hosts or history.remembered_hosts() or [LOCAL]))
        self.selected = self.names[0]
        self.pinned: int | None = None
        """The experiment that is shown in place of the live hosts."""
        self.run: int | None = None
        """The run that the user has stepped to."""
        self.changing: dict[str, str] = {}
        """The hosts to which this TUI is applying toggles, or which it is restoring, each with its present step."""
        self.running: list[Experiment] = []
        self.on_screen = False
        """Until then, SSH is neither imported nor used: it could ask a question."""
        self.scene = Snapshot(time.time())
        self._watches: dict[int, ExperimentReader] = {}
        self._views: dict[str, HostView] = {}
        self._busy: dict[str, ExperimentReader] = {}
        self._latest: dict[str, Experiment | None] = {}
        if experiment:
            self.pin(experiment)

    def add(self, name: str) -> None:
        parse_address(name)
        remember(self.history, add=[name])
        self.pin(None)
        self.adopt([name])

    def adopt(self, names: Sequence[str]) -> None:
        """Show these hosts too, with the first selected."""
        self.names = list(dict.fromkeys([*self.names, *names]))
        self.selected = names[0]

    def forget(self, name: str) -> None:
        if self.names == [name]:
            raise InputError(f"{name} is the only host; add another first")
        remember(self.history, forget=[name])
        self.names = [it for it in self.names if it != name]

    def pin(self, experiment: int | None) -> None:
        self.pinned, self.run = experiment, None

    def select(self, name: str) -> None:
        self.selected, self.run = name, None
        self._guarded(poll=False)

    def refresh(self) -> None:
        self._guarded(poll=True)

    def compose(self) -> None:
        """A new scene from what has been read already."""
        self._guarded(poll=False)

    def _guarded(self, *, poll: bool) -> None:
        try:
            if poll:
                self._poll()
            self.scene = self._scene()
        except HistoryError as error:
            self.scene = replace(self.scene, trouble=str(error))
        except InputError:
            # An experiment in view was deleted from another terminal.
            self.pinned, self._watches, self._busy, self._latest = None, {}, {}, {}

    def _poll(self) -> None:
        self.running = self.history.running()
        self._latest.pop(self.selected, None)
        ids = {it.id for it in self.running} | {it.id for it in self._busy.values()}
        ids |= {it for it in (self.pinned, self._shown()) if it}
        self._watches = {id: self._watches.get(id) or ExperimentReader(self.history, id) for id in sorted(ids)}
        if self.pinned and self.selected not in self._watches[self.pinned].views:
            self.selected = next(iter(self._watches[self.pinned].views))
        for watch in self._watches.values():
            watch.refresh(self.selected)
        busy = {name: it for it in self._watches.values() for name in it.views if it.views[name].link == "measured"}
        for name in self._busy.keys() - busy.keys():
            self._hand_back(name)
        self._busy = busy
        idle = [name for name in self.names if name not in busy and name not in self.changing]
        self.fleet.follow([] if self.pinned else [name for name in idle if self.on_screen or name == LOCAL])

    def _hand_back(self, name: str) -> None:
        """What the worker last saw is newer than what the fleet did."""
        last, before = self._busy[name].views[name], self.fleet.views.get(name, HostView(name))
        self.fleet.views[name] = replace(last, facts=last.facts or before.facts, profile="", changed="")
        self._latest.pop(name, None)
        self.names += [] if name in self.names else [name]

    def _shown(self) -> int | None:
        if self.pinned:
            return self.pinned
        if watch := self._busy.get(self.selected):
            return watch.id
        latest = self._latest_on(self.selected)
        return latest.id if latest else None

    def _latest_on(self, host: str) -> Experiment | None:
        if host not in self._latest:
            found = self.history.experiments(host=host, limit=3)
            self._latest[host] = next((it for it in found if not it.imported), None)
        return self._latest[host]

    def _watch(self, id: int) -> ExperimentReader:
        if id not in self._watches:
            self._watches[id] = ExperimentReader(self.history, id)
            self._watches[id].refresh(self.selected)
        return self._watches[id]

    def _scene(self) -> Snapshot:
        live = {name: self._view(name) for name in dict.fromkeys([*self.names, *self._busy])}
        views = dict(self._watch(self.pinned).views) if self.pinned else live
        if self.selected not in views:
            self.selected = next(iter(views))
        self.fleet.selected = name = self.selected
        log, standing = [it for it in self.fleet.log if it.host == name], None
        if id := self._shown():
            watch = self._watch(id)
            standing = watch.standing(name, self.run)
            if self.run or views[name].link == "recorded":
                views[name] = watch.view_during(name, standing.run)
            own = [it for it in watch.log if it.host in (name, watch.load_host)]
            log = sorted([*own, *(it for it in log if it.time > watch.experiment.started)], key=lambda it: it.time)
        changed = {it.name: it.changed for it in (*live.values(), *views.values()) if it.changed}
        return Snapshot(time.time(), tuple(views.values()), views[name], standing, tuple(log), changed)

    def _view(self, name: str) -> HostView:
        view = self.fleet.views.get(name) or HostView(name)
        if watch := self._busy.get(name):
            measured = watch.views[name]
            view = measured if measured.facts else replace(measured, facts=view.facts)
            before = self._views.get(name, view).facts
            if before and view.facts and before is not view.facts:
                for text in differences(before, view.facts):
                    self.fleet.note(name, text)
        elif name in self.changing:
            step = self.changing[name]
            view = replace(view, doing=step, changed=f"{name} is being changed from this terminal: {step}")
        elif view.link != "live" and not view.changed:
            view = replace(view, changed=self._left_changed(name))
        self._views[name] = view
        return view

    def _left_changed(self, name: str) -> str:
        """The history's word, which stands while the host can't be asked."""
        latest = self._latest_on(name)
        if latest and any(it.host == name and not it.restored for it in latest.hosts):
            return f"{name} was NOT restored after experiment {latest.id}; run `labctl restore {name}`"
        return ""
