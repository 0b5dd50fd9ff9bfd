"""What the worker tells watchers about one host."""

import contextlib
from dataclasses import replace
from typing import Any

from labctl.errors import HistoryError
from labctl.history.writer import Recorder
from labctl.model.experiment import LogKind, Progress
from labctl.model.results import CoreSample


class ProgressLog:
    """None of this may stand in the way of a restore, so a history that can't be written is passed over here.

    Results go straight to `recorder`, where that is an error.
    """

    def __init__(self, recorder: Recorder, warnings: tuple[str, ...]) -> None:
        self.recorder = recorder
        self.progress = Progress()
        self._warnings = list(warnings)

    def log(self, kind: LogKind, text: str, machine: str | None = None) -> None:
        with contextlib.suppress(HistoryError):
            self.recorder.log(kind, text, machine)

    def say(self, text: str) -> None:
        """An event, which is also the present step. Of `loading: 10%`, `loading: 20%`, only the first is logged."""
        stem, _, rest = text.rpartition(": ")
        if not (rest.endswith("%") and self.progress.step.startswith(stem)):
            self.log("event", text)
        self.advance(step=text)

    def advance(self, **changes: Any) -> None:
        self.progress = replace(self.progress, **changes)
        with contextlib.suppress(HistoryError):
            self.recorder.set_progress(self.progress)

    def warn(self, text: str) -> None:
        """About the whole of this host's results."""
        self.log("warning", text)
        if text not in self._warnings:
            self._warnings.append(text)
            with contextlib.suppress(HistoryError):
                self.recorder.set_warnings(self._warnings)

    def cores(self, machine: str, sample: CoreSample) -> None:
        with contextlib.suppress(HistoryError):
            self.recorder.add_cores(machine, self.progress.run, sample)

    def note(self, name: str, value: object) -> None:
        with contextlib.suppress(HistoryError):
            self.recorder.set_value(name, value)

    def rebooted(self, seconds: float) -> None:
        with contextlib.suppress(HistoryError):
            self.recorder.add_reboot(seconds)
