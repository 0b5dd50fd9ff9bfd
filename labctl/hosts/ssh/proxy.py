"""Reaching an SSH server through a program: a ProxyCommand, or a jump host's ControlMaster."""

import asyncio
import contextlib
import os
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from labctl.errors import Unreachable
from labctl.hosts.ssh.options import SshOptions
from labctl.text import last_lines


@dataclass(frozen=True)
class Proxy:
    """A program whose input and output lead to an SSH server."""

    description: str
    argv: Sequence[str]
    passes_socket: bool = False
    """The program hands over a connected socket and ends, as with ProxyUseFdpass."""

    @contextlib.asynccontextmanager
    async def connect(self, server_name: str, timeout_s: float) -> AsyncIterator[socket.socket]:
        """Run the program for the block, and yield a socket that leads to the server.

        If the block raises Unreachable, name the program and add what it printed.
        """
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as errors:
            try:
                # In a session of its own, the program survives a Ctrl-C, after which labctl still restores the host.
                process = await asyncio.create_subprocess_exec(
                    *self.argv, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=errors, start_new_session=True
                )
            except OSError as error:
                raise Unreachable(f"{server_name}: can't run {self.description}: {error}") from error
            theirs.close()
            try:
                try:
                    with await _receive_socket(ours, timeout_s) if self.passes_socket else ours as connected:
                        yield connected
                finally:
                    await _end(process)
            except Unreachable as error:
                errors.seek(0)
                output = last_lines(errors.read().decode(errors="replace").strip() or "it ended or stayed silent")
                raise Unreachable(f"{server_name}: no connection through {self.description}: {output}") from error


def proxy_command(server: SshOptions) -> Proxy | None:
    """Return a server's ProxyCommand, run by the user's shell as `ssh` runs it, or None."""
    command = server.expand(server.get("proxycommand"), variables=False)
    if not command:
        return None
    argv = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {command}"]
    return Proxy(f"the ProxyCommand `{command}`", argv, server.enabled("proxyusefdpass"))


def control_master(jump: SshOptions, server: SshOptions) -> Proxy | None:
    """Return the way to `server` through the user's ControlMaster for a jump host, or None if none is running."""
    path = jump.get("controlpath")
    if not path:
        return None
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(path)
        except BlockingIOError:
            pass  # it runs, and is busy with other hosts
        except OSError:
            return None
    # Should the master have ended, `ProxyCommand=false` keeps `ssh` from logging in by itself.
    argv = ["ssh", "-F", os.devnull, "-S", path.replace("%", "%%"), "-o", "ProxyCommand=false"]
    return Proxy(f"the ControlMaster of {jump.name}", [*argv, "-W", f"[{server.host}]:{server.port}", "--", jump.host])


async def _receive_socket(channel: socket.socket, timeout_s: float) -> socket.socket:
    channel.settimeout(timeout_s)
    with contextlib.suppress(OSError):
        _, descriptors, _, _ = await asyncio.to_thread(socket.recv_fds, channel, 1, 1)
        if descriptors:
            return socket.socket(fileno=descriptors[0])
    raise Unreachable("no socket was passed")


async def _end(process: asyncio.subprocess.Process) -> None:
    """Give a program a moment to end by itself, then hang up on it as `ssh` does, and at last kill it."""
    for wait_s, number in ((0.2, signal.SIGHUP), (1, signal.SIGKILL)):
        try:
            await asyncio.wait_for(process.wait(), wait_s)
            return
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
    await process.wait()
