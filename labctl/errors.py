"""Exit statuses, and the errors that reach the user as a short message without a traceback."""

from collections.abc import Mapping
from enum import IntEnum


class Exit(IntEnum):
    """The exit statuses of the `labctl` command. Scripts depend on these numbers."""

    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    TOO_COSTLY = 3
    NOT_RESTORED = 4
    UNDECIDED = 5
    STOPPED = 130


class LabError(Exception):
    """An expected failure. Its message says what happened, the likely cause and what to do."""

    exit_status = Exit.FAILED


class InputError(LabError):
    """The command line, a recipe or an input file is invalid."""

    exit_status = Exit.BAD_INPUT


class HostError(LabError):
    """A host can't be reached or used."""


class Unreachable(HostError):
    """The connection to a host failed for a reason that may be temporary, so it is worth trying again."""


class HostKeyError(HostError):
    """The host's SSH key is unknown or has changed. The connection is not tried again."""


class CommandFailed(HostError):
    """A command on a host ended with a status other than 0."""


class RunFailed(LabError):
    """A run gave no result that can be trusted. The experiment continues without it."""

    derived: Mapping[str, object] = {}
    """Parameters that were worked out before the failure, which are stored with the run."""


class ProfileFailed(LabError):
    """A profile did not boot, or the host is not in the state that the profile asks for."""


class NotRestored(LabError):
    """A host may still differ from how labctl found it."""

    exit_status = Exit.NOT_RESTORED


class HistoryError(LabError):
    """The history can't be read or written."""


class Stopped(LabError):
    """The user answered no, or pressed Ctrl-C."""

    exit_status = Exit.STOPPED
