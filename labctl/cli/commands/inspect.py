"""The `inspect` command."""

import sys

from labctl.cli import options
from labctl.errors import HostError, InputError


def inspect(
    hosts: options.HostNames = None,
    sysroot: options.Sysroot = None,
    as_json: options.Json = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Show a host's CPU, flags and vulnerabilities.

    This changes nothing. The default host is `local`.
    """
    import asyncio

    from labctl.cli import terminal
    from labctl.hosts.login import LOCAL
    from labctl.operations import inspect as operation
    from labctl.reports.host import host_blocks, host_json

    if sysroot and hosts:
        raise InputError("--sysroot is read instead of a host; give one or the other")
    if sysroot:
        result = operation.inspect_copy(sysroot)
    else:
        result = asyncio.run(operation.inspect(hosts or [LOCAL], terminal.login()))
    if as_json:
        terminal.print_json(
            {
                "hosts": [host_json(name, facts) for name, facts in result.facts.items()],
                "errors": [{"host": name, "error": error} for name, error in result.errors.items()],
            }
        )
    else:
        blocks = [block for name, facts in result.facts.items() for block in host_blocks(name, facts)]
        terminal.print_blocks(blocks, sys.stdout)
    terminal.print_warnings(result.warnings)
    if result.errors:
        raise HostError("\n".join(result.errors.values()))
