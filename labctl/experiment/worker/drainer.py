"""Draining and undraining one host during an experiment, and recording whether it is drained."""

from labctl.experiment.drain import HookFailed, HookTimedOut, run_hook
from labctl.experiment.worker.progress import ProgressLog
from labctl.model.experiment import DrainState
from labctl.recipe.drain_hooks import DrainHooks


class Drainer:
    """Runs the recipe's hooks for one host. Without hooks it does nothing."""

    def __init__(self, hooks: DrainHooks | None, host: str, progress: ProgressLog, state: DrainState) -> None:
        self._hooks = hooks
        self._host = host
        self._progress = progress
        self._state = state

    @property
    def drained(self) -> bool:
        """True from just before `drain` starts until `undrain` has succeeded."""
        return self._state != "none"

    async def drain(self) -> None:
        """Run the `drain` hook, unless an earlier worker has completed it. Raise HookFailed if it fails."""
        if not self._hooks or self._state == "done":
            return
        state_before = self._state
        self._set_state("started")
        await self._progress.recorder.flush()
        self._progress.report_step("draining")
        try:
            await run_hook(self._hooks, "drain", self._host)
        except HookTimedOut:
            raise
        except HookFailed:
            self._set_state(state_before)
            raise
        self._set_state("done")

    async def undrain(self) -> None:
        """Run the `undrain` hook if the host is drained. Call this only once the host is verified to be restored."""
        if self._hooks and self.drained:
            self._progress.report_step("undraining")
            await run_hook(self._hooks, "undrain", self._host)
            self._set_state("none")

    def _set_state(self, state: DrainState) -> None:
        self._progress.recorder.set_drain(state)
        self._state = state
