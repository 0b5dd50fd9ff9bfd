"""The process that runs an experiment: `python -m labctl.experiment.worker ID LOCK_FD`, with secrets on stdin.

It has no terminal and never prompts. Whoever wants to know how it is doing reads the history.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys

from labctl.errors import HistoryError
from labctl.experiment.worker.runner import Runner
from labctl.history.store import History
from labctl.hosts.login import Login
from labctl.recipe.model import Recipe

_STOP_POLL_S = 1


async def work(history: History, id: int, secrets: dict[str, str], lock: int) -> None:
    experiment = history.experiment(id)
    recipe = Recipe.from_json(experiment.recipe)
    login = Login(None, experiment.ssh_config, secrets)
    runners = [Runner(history, experiment, it, recipe, login) for it in experiment.hosts if it.status == "running"]
    terminated = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, terminated.set)

    # One host's failure, even to record its end, must not keep another from being restored.
    running = asyncio.gather(*(it.run(lambda: os.ftruncate(lock, 0)) for it in runners), return_exceptions=True)
    while not (await asyncio.wait([running], timeout=_STOP_POLL_S))[0]:
        stop = terminated.is_set()
        with contextlib.suppress(HistoryError):
            stop = stop or history.stop_requested(id)
        for runner in runners if stop else ():
            runner.stop()
    for outcome in running.result():
        if outcome:
            raise outcome


def main() -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)
    id, lock = map(int, sys.argv[1:])
    os.set_inheritable(lock, False)
    secrets = json.load(sys.stdin)
    try:
        with History() as history:
            asyncio.run(work(history, id, secrets, lock))
    except HistoryError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
