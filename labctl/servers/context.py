"""What the code that runs a server needs from its caller."""

from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, Protocol

from labctl.hosts.host import Host
from labctl.model.facts import Facts
from labctl.servers.spec import ServerSpec

Wrap = Callable[[Sequence[str]], list[str]]
"""Takes a command, and returns one that runs it under the profile's process toggles."""


class ServerContext(Protocol):
    """The hosts and settings for one server. A workload's context satisfies this."""

    @property
    def host(self) -> Host:
        """The host that runs the server."""

    @property
    def facts(self) -> Facts:
        """The facts of `host`."""

    @property
    def load_host(self) -> Host:
        """The host that runs the load generator. It is `host` itself unless the recipe names another."""

    @property
    def load_facts(self) -> Facts:
        """The facts of `load_host`."""

    @property
    def server(self) -> ServerSpec:
        """The recipe's `[server]` table."""

    @property
    def saved_state(self) -> MutableMapping[str, Any]:
        """JSON values that are still there when the experiment is resumed."""

    @property
    def report_progress(self) -> Callable[[str], None]:
        """Shows the user one line on what is happening."""
