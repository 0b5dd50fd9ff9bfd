"""The keys that the history and a report share: what can be done with one experiment."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from labctl.model.experiment import Experiment
from labctl.tui.actions import experiments
from labctl.tui.screens.base import BaseScreen


class ExperimentPage(BaseScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "watch", "watch", tooltip="Open it on the main screen (labctl watch ID)"),
        Binding("e", "export", "export", tooltip="Write a table or the report to a file (labctl export, report -o)"),
        Binding("m", "note", "note", tooltip="Write its note (labctl note ID TEXT)"),
        Binding("R", "replay", "replay", tooltip="Run its recipe again, on the same hosts (labctl replay ID)"),
        Binding("c", "resume", "resume", tooltip="Go on from where it ended (labctl resume ID)"),
        Binding("s", "stop", "stop", tooltip="Stop it, and restore its hosts (labctl stop ID)"),
        Binding("y", "copy", "copy command", tooltip="Copy the command that repeats it"),
    ]
    baseline: str | None = None
    """In place of the experiment's own."""

    @abstractmethod
    def experiment(self) -> Experiment | None: ...

    def conditions(self) -> Mapping[str, Callable[[], object]]:
        it = self.experiment()
        return dict.fromkeys(("open", "watch", "export", "note"), lambda: it) | {
            "replay": lambda: it and not it.imported and it.status != "running",
            "resume": lambda: it and not it.imported and it.status not in ("running", "done"),
            "stop": lambda: it and it.status == "running",
            "copy": lambda: it and it.command,
        }

    def action_watch(self) -> None:
        if it := self.experiment():
            self.labctl.lab.pin(it.id)
            self.labctl.go_home()

    def action_export(self) -> None:
        if it := self.experiment():
            self.labctl.attempt("exporting", partial(experiments.export, self.labctl, it, self.baseline))

    def action_note(self) -> None:
        if it := self.experiment():
            self.labctl.attempt("writing the note", partial(experiments.annotate, self.labctl, it))

    def action_replay(self) -> None:
        if it := self.experiment():
            self.labctl.attempt("starting the replay", partial(experiments.replay, self.labctl, it.id))

    def action_resume(self) -> None:
        if it := self.experiment():
            self.labctl.attempt("resuming", partial(experiments.resume, self.labctl, it.id))

    def action_stop(self) -> None:
        if it := self.experiment():
            self.labctl.attempt("stopping", partial(experiments.stop, self.labctl, it))

    def action_copy(self) -> None:
        if it := self.experiment():
            self.labctl.copy(it.command)
