"""The worker's entry point: `python -m labctl.experiment.worker ID LOCK_FD`, with the login as JSON on stdin.

The worker has no terminal and never prompts. It reports only through the history.
"""

import asyncio
import contextlib
import os
import signal
import sys

from labctl.errors import HistoryError
from labctl.experiment.worker.change_slots import ChangeSlots
from labctl.experiment.worker.runner import HostRunner
from labctl.history.store import History
from labctl.hosts.login import Login
from labctl.recipe.model import Recipe

_STOP_POLL_S = 1


async def run_experiment(history: History, experiment_id: int, login: Login, lock_fd: int) -> None:
    """Run all of the experiment's unfinished hosts concurrently, until they end or a stop is requested."""
    experiment = history.experiment(experiment_id)
    recipe = Recipe.from_json(experiment.recipe)
    slots = ChangeSlots(recipe.max_changed, experiment.hosts)
    runners = [
        HostRunner(history, experiment, host, recipe, login, slots)
        for host in experiment.hosts
        if host.status == "running"
    ]
    terminated = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, terminated.set)

    def free_reserved_space() -> None:
        """Empty the lock file, which reserves disk space so that the end can be recorded on a full disk."""
        os.ftruncate(lock_fd, 0)

    # One host's failure, even a failure to record its end, must not keep another from being restored.
    running = asyncio.gather(*(runner.run(free_reserved_space) for runner in runners), return_exceptions=True)
    while not running.done():
        await asyncio.wait([running], timeout=_STOP_POLL_S)
        with contextlib.suppress(HistoryError):
            history.db.checkpoint_if_due()
            if terminated.is_set() or history.stop_requested(experiment_id):
                for runner in runners:
                    runner.stop()
    for error in running.result():
        if error:
            raise error


def main() -> None:
    """Run the experiment that the command line names."""
    signal.signal(signal.SIGHUP, lambda *_: None)
    experiment_id, lock_fd = map(int, sys.argv[1:])
    os.set_inheritable(lock_fd, False)
    login = Login.from_controller(sys.stdin.read())
    try:
        with History() as history:
            asyncio.run(run_experiment(history, experiment_id, login, lock_fd))
    except HistoryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
