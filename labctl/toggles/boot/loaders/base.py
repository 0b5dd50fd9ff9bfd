"""The interface of a boot loader. A loader only reads the probe's output and builds scripts; it runs nothing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from labctl.hosts.script_files import script_text, shell_variables
from labctl.toggles.preflight_result import BootSetup

ProbeOutput = Mapping[str, str]
"""What `scripts/probe.sh` printed: the text of files by path, and other findings by names that start with @."""

ENTRY_ID = "a-labctl-once"
"""The id of labctl's boot entry. Loaders sort entries by name, newest first, and may take the first as the default.
This name sorts as very old."""


class Loader(ABC):
    """A way to boot a host once with other kernel parameters, after which the default entry boots again."""

    title: ClassVar[str]
    """Its name in messages."""
    systemd_target: ClassVar[str] = "reboot.target"
    """The target that starts the boot, once it is armed."""

    @abstractmethod
    def in_use(self, probe: ProbeOutput, cmdline: str) -> bool:
        """Return True if this loader started the running kernel."""

    @abstractmethod
    def unsupported_reason(self, probe: ProbeOutput) -> str | None:
        """Return why a one-shot boot is not safe with this loader on this host, or None if it is safe."""

    @abstractmethod
    def setup(self, probe: ProbeOutput) -> BootSetup:
        """Return the kernels that can be booted, and what `arm_script` and `disarm_function` need to know.

        The history stores the result for `resume`, so the keys and values of its `details` must keep their meaning.
        """

    @abstractmethod
    def arm_script(self, setup: BootSetup, kernel: str, parameters: Sequence[str]) -> str:
        """Return a script that gives the next boot, and only that one, these parameters. It runs under `set -e`."""

    @abstractmethod
    def disarm_function(self, setup: BootSetup) -> str:
        """Return the shell function `disarm`, for the undo script.

        It undoes the arm script, however far that got, and fails if something is left.
        """

    def can_pass(self, parameter: str, *, new: bool) -> bool:
        """Return True if the kernel would get the parameter unchanged. It is `new` if the running kernel lacks it."""
        return True


def loader_script(*file_names: str, **variables: str) -> str:
    """Return these files from `scripts/` as one script, with its variables set at the top."""
    return "\n".join([shell_variables(**variables), *(script_text(__package__, name) for name in file_names)])
