"""The two bash scripts that wrap the user's commands, and the marker lines by which they report to labctl."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from labctl.errors import RunFailed
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.hosts.script_files import script_text
from labctl.text import last_lines

_MARKER = "--labctl-command--"
OUTPUT_BUFFER_BYTES = 64 << 20
_VARIABLE_PREFIX = "LABCTL_ENV_"
_TEARDOWN_SIGNAL = "RTMIN+9"
"""A signal that means nothing to other programs, so they can be made to ignore it."""


def user_script(script: str) -> list[str]:
    """Return the command that runs one of the user's scripts, with the options that the wrappers use too."""
    return ["bash", "-e", "-o", "pipefail", "-c", script]


def hidden_variables(variables: Mapping[str, object]) -> dict[str, str]:
    """Return the environment to start a command in, so that `with_variables` finds these variables."""
    return {_VARIABLE_PREFIX + name: str(value) for name, value in variables.items()}


def with_variables(argv: Sequence[str]) -> list[str]:
    """Return the command that runs `argv` with the variables that were given to `hidden_variables`."""
    return ["perl", "-e", script_text(__package__, "with_variables.pl"), _VARIABLE_PREFIX, *argv]


def run_wrapper(run: str) -> list[str]:
    """Return the command that waits for SIGUSR1, and then runs and times the user's `run`."""
    buffer = [script_text(__package__, "buffer_output.pl"), str(OUTPUT_BUFFER_BYTES)]
    return ["bash", "-c", script_text(__package__, "run.bash"), "labctl", _MARKER, run, *buffer]


def setup_wrapper(setup: str, teardown: str) -> list[str]:
    """Return the command that runs the user's `setup`, and their `teardown` when it is stopped."""
    script = script_text(__package__, "setup_teardown.bash")
    return ["bash", "-c", script, "labctl", _MARKER, _TEARDOWN_SIGNAL, setup, teardown]


def start_run(
    host: Host, argv: Sequence[str], environment: Mapping[str, str], label: str
) -> AbstractAsyncContextManager[Job]:
    """Start a command that ends in `run_wrapper`. The job's output leaves out the marker lines."""
    return host.start(argv, environment=environment, keep=_is_user_output, label=label)


def start_setup(
    host: Host, argv: Sequence[str], environment: Mapping[str, str], label: str, teardown_s: int
) -> AbstractAsyncContextManager[Job]:
    """Start a command that ends in `setup_wrapper`. At the end of the block, `teardown` has `teardown_s` to run."""
    return host.start(
        argv, environment=environment, signal=_TEARDOWN_SIGNAL, grace_s=teardown_s, keep=_is_user_output, label=label
    )


async def next_marker(job: Job, step: str, on_line: Callable[[str], None] = lambda line: None) -> str:
    """Return the text of the job's next marker line, and pass the lines before it to `on_line`.

    Raise RunFailed, naming `step`, if the job ends first.
    """
    async for line in job.lines():
        if not _is_user_output(line):
            return line.removeprefix(_MARKER).strip()
        on_line(line)
    raise RunFailed(f"{step} was interrupted ({await job.wait()}): {last_lines(job.output)}")


def _is_user_output(line: str) -> bool:
    return not line.startswith(_MARKER)
