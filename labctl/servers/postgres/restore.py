"""Restoring a dump into labctl's own server. The controller only sends its bytes; the host's programs do the rest."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace

from labctl.errors import RunFailed, Unreachable
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import Shell, quote
from labctl.servers.context import ServerContext
from labctl.servers.dump_file import DumpFile
from labctl.servers.postgres.endpoint import CLEAR_PG_ENVIRONMENT, Endpoint, host_and_port
from labctl.servers.programs import Package, Programs, find_programs, parse_version
from labctl.servers.storage import temp_dir
from labctl.text import last_lines
from labctl.units import format_duration

_ADVICE = {
    "extension": "install it on the host, and name that PostgreSQL with server.programs",
    "unsupported version": "raise server.version to that of the pg_dump that wrote it",
    "end of file": "it is cut short; dump or copy it again",
    "No space left": "free some space there",
}


async def find_restore_programs(context: ServerContext, package: Package, server: Programs, dump: DumpFile) -> Programs:
    """Return a psql and a pg_restore that can read the dump: the server's own, unless they are too old for it."""
    package = replace(package, programs=("pg_restore", "psql"), oldest=dump.oldest_pg_restore)
    is_new_enough = server.version >= parse_version(package.oldest)
    return await find_programs(context, package, folder=server.folder if is_new_enough else None)


async def restore_dump(
    context: ServerContext,
    dump: DumpFile,
    programs: Programs,
    endpoint: Endpoint,
    database: str,
    *,
    timeout_s: float,
    progress: Callable[[float], None],
) -> None:
    """Restore a dump into an empty database, calling `progress` with the share that is sent.

    `programs` has psql and pg_restore. Raise RunFailed at the first error.
    """
    host = context.host
    socket_folder, port = host_and_port(endpoint.address)
    async with temp_dir(host, context.facts) as folder:
        argv = [*folder.as_owner, "bash", "-c", script_text(__package__, "restore_dump.bash"), "bash"]
        argv += [dump.format, dump.decompressor or "", folder.path, script_text(__package__, "filter_dump.pl")]
        argv += [programs.folder, "--file=-" if programs.version >= (12,) else "", database]
        argv += ["-h", socket_folder, "-p", str(port), "-U", endpoint.user]
        host.log(f"restore {dump.path} into {database}")
        # This is no job, because it needs its input. It ends when that input does, or when the server stops.
        shell = await host.shell(f"{CLEAR_PG_ENVIRONMENT}exec {quote(*argv)} 2>&1")
        sending = asyncio.create_task(_send(dump, shell, progress))
        try:
            async with asyncio.timeout(timeout_s):
                output = await shell.read_all()
                status = await shell.channel.wait()
        except TimeoutError:
            raise RunFailed(
                f"{dump.path} was not restored after {format_duration(timeout_s)}; raise the workload's timeout"
            ) from None
        finally:
            sending.cancel()
            shell.channel.close()
            (send_error,) = await asyncio.gather(sending, return_exceptions=True)
    if isinstance(send_error, Exception):
        raise RunFailed(f"{dump.path} can't be read: {send_error}") from send_error
    if status is None:
        raise Unreachable(f"{host.name}: the connection was lost")
    if status:
        raise RunFailed(f"{dump.path} does not restore: {_first_error(output)}")


async def _send(dump: DumpFile, shell: Shell, progress: Callable[[float], None]) -> None:
    """Write the dump to the script's input, no faster than the script reads it."""
    pieces, sent_bytes = dump.pieces(), 0
    try:
        while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
            shell.channel.write(piece)
            await shell.channel.drain()
            sent_bytes += len(piece)
            progress(min(1, sent_bytes / dump.size_bytes))
    finally:
        shell.channel.write_eof()


def _first_error(output: str) -> str:
    """Return the message that is the likely cause of the others, with advice if there is any."""
    match = re.search(r"(?m)(?:^(?:pg_restore|tar|gzip|bzip2|xz|lz4|zstd): |ERROR:|FATAL:).*", output)
    message = " ".join(match[0].split()).removeprefix("ERROR: ") if match else last_lines(output)
    return "; ".join([message, *(advice for text, advice in _ADVICE.items() if text in message)])
