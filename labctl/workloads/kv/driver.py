"""The controller's end of the generator: putting it on the load host, starting it, and listening to it."""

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
from labctl.hosts.shell import quote
from labctl.servers.process import pinned, unprivileged
from labctl.servers.programs import Package, find_programs
from labctl.text import last_lines
from labctl.units import format_duration
from labctl.workloads.base import WorkloadContext

PYTHON = Package("python", ("python3",), oldest="3.6")

_ENTRY = "import sys\nfrom generator.main import main\nsys.exit(main())\n"
_UPLOAD = """
umask 022; mkdir -p "${1%/*}" && cat >"$1.$$" && { sync "$1.$$" 2>/dev/null; mv "$1.$$" "$1"; } ||
  { rm -f "$1.$$"; exit 1; }
"""
SPARE_S = 15
"""The generator reports each second, and gives up on a silent server by itself. This is for its own silence."""


def archive() -> bytes:
    """The generator as a zip file that Python can run. The same source gives the same bytes."""
    sources = sorted((Path(__file__).parent / "generator").glob("*.py"))
    files = {"__main__.py": _ENTRY.encode()} | {f"generator/{path.name}": path.read_bytes() for path in sources}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, text in files.items():
            bundle.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


@dataclass(frozen=True)
class Generator:
    context: WorkloadContext
    argv: tuple[str, ...]
    build: str
    """The Python and the source, either of which can move a latency."""

    @classmethod
    async def install(cls, context: WorkloadContext, python: str | None) -> "Generator":
        host = context.load_host
        python = python or (await find_programs(context, PYTHON, load_host=True)).path("python3")
        data = archive()
        digest = hashlib.sha256(data).hexdigest()[:10]
        path = f"{await host.directory()}/programs/kv-generator-{digest}.pyz"
        await host.run(["sh", "-c", _UPLOAD, "sh", path], stdin=data, label=f"write {path}")
        argv = (python, "-I", "-S", "-B", path)
        tried = await host.run(unprivileged(context.load_facts, [*argv, "--version"]), check=False)
        if tried.status:
            raise HostError(
                f"{host.name}: {python} can't run the generator: {last_lines(tried.stderr)}; set `python` to a whole "
                f"Python {PYTHON.oldest} or later, which all users can run if the login is root"
            )
        return cls(context, argv, f"{digest} on {tried.stdout.strip()}")

    def command(self, action: str, options: Mapping[str, object], cpus: str | None = None) -> list[str]:
        """An option that is None is left out, and one that is True takes no value."""
        words = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()
            if value is not None
        ]
        return pinned(cpus, [*self.argv, action, *words])

    @contextlib.asynccontextmanager
    async def start(self, command: list[str], grace_s: int = 1) -> AsyncIterator[Job]:
        argv = unprivileged(self.context.load_facts, command)
        async with self.context.load_host.start(argv, grace_s=grace_s, label=quote(*command)) as job:
            yield job

    async def next_event(self, job: Job, timeout_s: float) -> dict[str, Any]:
        """Raises RunFailed if the generator gives up, dies or falls silent."""
        try:
            async with asyncio.timeout(timeout_s + SPARE_S):
                async for line in job.lines():
                    if event := parse_event(line):
                        if event["event"] == "failed":
                            raise RunFailed(event["error"])
                        return event
        except TimeoutError:
            await self.context.load_host.run("true")  # raises Unreachable if the link is the cause
            raise RunFailed(
                f"the generator said nothing for {format_duration(timeout_s + SPARE_S)}; it hangs"
            ) from None
        said = "\n".join(line for line in job.output.splitlines() if not parse_event(line))
        raise RunFailed(f"the generator died ({await job.wait()}): {last_lines(said)}")


def parse_event(line: str) -> dict[str, Any] | None:
    """None for whatever else Python prints, and for a line that was cut short."""
    if line.startswith('{"event":'):
        with contextlib.suppress(ValueError):
            return dict(json.loads(line))
    return None
