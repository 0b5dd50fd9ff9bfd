"""Failures that are told to the user in a line or two, without a traceback, and the exit statuses."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    TOO_COSTLY = 3
    NOT_RESTORED = 4
    UNDECIDED = 5
    STOPPED = 130


class LabError(Exception):
    """The message says what was seen, the likely cause and what to do."""

    exit_status = Exit.FAILED


class InputError(LabError):
    """Bad usage, or a bad recipe or input file."""

    exit_status = Exit.BAD_INPUT


class HostError(LabError):
    """A host can't be reached or used."""


class Unreachable(HostError):
    """The link is down or a login failed for a reason that may pass: trying again makes sense."""


class HostKeyError(HostError):
    """The host's key is unknown or has changed. Never tried again."""


class CommandFailed(HostError):
    """A command on a host ended with a status other than 0."""


class RunFailed(LabError):
    """A run gave no figure that can be trusted. The experiment goes on without it."""


class ProfileFailed(LabError):
    """A profile did not boot, or the host's state is not the one that was asked for."""


class NotRestored(LabError):
    """A host may still differ from how it was found."""

    exit_status = Exit.NOT_RESTORED


class HistoryError(LabError):
    """The history can't be read or written."""


class Stopped(LabError):
    """The user said no, or pressed Ctrl-C."""

    exit_status = Exit.STOPPED
