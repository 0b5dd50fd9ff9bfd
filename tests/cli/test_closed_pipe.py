"""Commands whose reader has gone, as after `| head`."""

import os
import signal
import subprocess

import pytest

from tests.support.processes import LABCTL


def with_closed(stream, *arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: closed}
        return subprocess.run([*LABCTL, *arguments], **streams, check=False)


@pytest.mark.parametrize("command", ["export", "export -o /dev/fd/1", "history --json", "--version", "--help"])
def test_a_closed_stdout_ends_the_command_by_sigpipe_without_a_message(command):
    result = with_closed("stdout", *command.split())
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_a_closed_stderr_leaves_the_exit_status_as_it_is():
    assert with_closed("stderr", "report", "7").returncode == 2
