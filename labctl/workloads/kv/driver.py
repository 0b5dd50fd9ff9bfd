"""The controller's side of the load generator: installing it on a host, starting it, and reading its events."""

import asyncio
import contextlib
import hashlib
import io
import json
import zipfile
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labctl.errors import HostError, RunFailed
from labctl.hosts.job import Job
from labctl.hosts.script_files import shell_script
from labctl.hosts.shell import quote
from labctl.servers.process import pinned
from labctl.servers.programs import Package, find_programs
from labctl.servers.user import unprivileged
from labctl.text import last_lines
from labctl.units import format_duration
from labctl.workloads.base import WorkloadContext

PYTHON = Package("python", ("python3",), oldest="3.6")

EXTRA_TIMEOUT_S = 15
"""How much longer than the workload's `timeout` the generator may be silent.

It reports each second, and notices a silent server by itself. So this limit is only reached if the generator hangs.
"""

_MAIN_MODULE = "import sys\nfrom generator.main import main\nsys.exit(main())\n"


def build_archive() -> bytes:
    """Return the generator as a zip file that Python can run. The same source always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _MAIN_MODULE)
        for path in sorted((Path(__file__).parent / "generator").glob("*.py")):
            archive.writestr(zipfile.ZipInfo(f"generator/{path.name}"), path.read_bytes())
    return buffer.getvalue()


@dataclass(frozen=True)
class Generator:
    """The load generator, installed on the host that sends the load."""

    context: WorkloadContext
    argv: tuple[str, ...]
    build: str
    """A digest of its source and the version of Python. A change in either can change a latency."""

    @classmethod
    async def install(cls, context: WorkloadContext, python: str | None) -> "Generator":
        """Upload the generator and check that it runs. Without a path in `python`, find or install a Python."""
        host = context.load_host
        python = python or (await find_programs(context, PYTHON, load_host=True)).path("python3")
        archive = build_archive()
        digest = hashlib.sha256(archive).hexdigest()[:10]
        path = f"{await host.directory()}/programs/kv-generator-{digest}.pyz"
        await host.run(shell_script(__package__, "write_file.sh", path), stdin=archive, label=f"write {path}")
        argv = (python, "-I", "-S", "-B", path)
        version = await host.run(unprivileged(context.load_facts, [*argv, "--version"]), check=False)
        if version.status:
            raise HostError(
                f"{host.name}: {python} can't run the generator: {last_lines(version.stderr)}; set `python` to a "
                f"complete Python {PYTHON.oldest} or later (if the login is root, one that all users can run)"
            )
        return cls(context, argv, f"{digest} on {version.stdout.strip()}")

    def command(self, action: str, options: Mapping[str, object], cpus: str | None = None) -> list[str]:
        """Return the command for an action. An option that is None is left out, and one that is True has no value."""
        argv = [*self.argv, action]
        for name, value in options.items():
            flag = f"--{name.replace('_', '-')}"
            if value is True:
                argv.append(flag)
            elif value is not None:
                argv.append(f"{flag}={value}")
        return pinned(cpus, argv)

    @contextlib.asynccontextmanager
    async def start(self, command: list[str], grace_s: int = 1) -> AsyncIterator[Job]:
        """Start a command as a job, never as root. At the end of the block it has `grace_s` to stop."""
        argv = unprivileged(self.context.load_facts, command)
        async with self.context.load_host.start(argv, grace_s=grace_s, label=quote(*command)) as job:
            yield job

    async def next_event(self, job: Job, timeout_s: float) -> dict[str, Any]:
        """Return the job's next event. Raise RunFailed if the generator reports a failure, dies or hangs."""
        limit_s = timeout_s + EXTRA_TIMEOUT_S
        try:
            async with asyncio.timeout(limit_s):
                async for line in job.lines():
                    if event := parse_event(line):
                        if event["event"] == "failed":
                            raise RunFailed(event["error"])
                        return event
        except TimeoutError:
            await self.context.load_host.run("true")  # raises Unreachable if a lost connection is the cause
            raise RunFailed(f"the generator printed nothing for {format_duration(limit_s)}; it hangs") from None
        other_output = "\n".join(line for line in job.output.splitlines() if not parse_event(line))
        raise RunFailed(f"the generator died ({await job.wait()}): {last_lines(other_output)}")


def parse_event(line: str) -> dict[str, Any] | None:
    """Return the event in a line of the generator's output, or None for any other line or an incomplete one."""
    if line.startswith('{"event":'):
        with contextlib.suppress(ValueError):
            return dict(json.loads(line))
    return None
