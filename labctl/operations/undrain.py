"""Putting a host back into service after `restore`, with the `undrain` hook of the experiment that drained it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labctl.errors import HistoryError, NotRestored
from labctl.experiment.drain import HookFailed, run_hook
from labctl.history.store import History
from labctl.history.writer import Recorder, drained_by
from labctl.model.facts import Facts
from labctl.operations.callbacks import ReportProgress
from labctl.recipe.drain_hooks import DrainHooks


@dataclass(frozen=True)
class PendingUndrain:
    """An `undrain` hook that an experiment could not run, or that failed."""

    experiment: int
    host: str
    """The name by which the experiment drained the machine."""
    hooks: DrainHooks


def pending_undrains(history_path: Path | None, name: str, facts: Facts) -> list[PendingUndrain]:
    """List the hooks that are still due for this machine. A broken history has none, so it never blocks a restore."""
    try:
        with History(history_path) as history:
            return [
                PendingUndrain(experiment.id, host, DrainHooks.from_json(experiment.recipe["hooks"]))
                for experiment, host in drained_by(history, name, facts)
            ]
    except HistoryError:
        return []


async def undrain(
    history_path: Path | None, pending: Sequence[PendingUndrain], report_progress: ReportProgress
) -> None:
    """Run the hooks for a host that is verified to be restored. Raise NotRestored if one fails."""
    for entry in pending:
        report_progress(f"undraining {entry.host}")
        try:
            await run_hook(entry.hooks, "undrain", entry.host)
        except HookFailed as error:
            raise NotRestored(
                f"{entry.host} is restored, but STILL DRAINED: {error}. Mend that, and run `labctl restore` again"
            ) from error
        with History(history_path) as history:
            Recorder(history, entry.experiment, entry.host).set_drain("none")
