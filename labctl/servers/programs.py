"""Finding a package's programs on a host: in the recipe's folder, or else on the host, or else on conda-forge."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text
from labctl.hosts.shell import quote
from labctl.model.facts import Facts
from labctl.servers import conda
from labctl.servers.context import ServerContext
from labctl.servers.user import unprivileged
from labctl.text import last_lines


@dataclass(frozen=True)
class Package:
    """A set of programs that a workload needs."""

    name: str
    """The package's name on conda-forge."""
    programs: tuple[str, ...]
    """They must all be in one folder. The first must print its version when given `--version`."""
    folders: tuple[str, ...] = ()
    """Shell patterns for the folders outside PATH in which distributions keep them."""
    oldest: str = "0"
    """The oldest version that works."""


@dataclass(frozen=True)
class Programs:
    """One installation of a package on a host."""

    folder: str
    build: str
    """What `--version` prints."""
    pins: str = ""
    """Each conda package as `name=version=build`, if labctl installed them."""

    @property
    def version(self) -> tuple[int, ...]:
        """The version number, such as (16, 4)."""
        return parse_version(self.build)

    def path(self, program: str) -> str:
        """Return the full path of one of the programs."""
        return f"{self.folder}/{program}"

    def to_json(self) -> dict[str, str]:
        """Return the record as an experiment's saved state holds it."""
        return {"folder": self.folder, "build": self.build, "pins": self.pins}

    @classmethod
    def from_json(cls, data: Mapping[str, str]) -> Self:
        """Return the record that `to_json` wrote."""
        return cls(data["folder"], data["build"], data["pins"])


def parse_version(text: str) -> tuple[int, ...]:
    """Return the first version number in a text, or an empty tuple if there is none."""
    match = re.search(r"\d+(?:\.\d+)*", text)
    return tuple(map(int, match[0].split("."))) if match else ()


async def find_programs(
    context: ServerContext,
    package: Package,
    *,
    folder: str | None = None,
    version: str | None = None,
    load_host: bool = False,
) -> Programs:
    """Find or install a package that the servers' user can run, on the host or with `load_host` on the load host.

    The choice is saved, so the whole experiment uses one build, even after it is resumed.
    """
    on_load_host = load_host and context.load_host is not context.host
    host, facts = (context.load_host, context.load_facts) if on_load_host else (context.host, context.facts)
    finder = _Finder(host, facts, package, version, context.report_progress)

    # Stored experiments hold this key, so it must not change.
    location = "load-host" if on_load_host else None
    key_parts = ["programs", location, package.name, package.programs[0], package.oldest, version, folder]
    key = " ".join(part for part in key_parts if part)
    if key in context.saved_state:
        return await finder.find_same_build(Programs.from_json(context.saved_state[key]))
    programs = await (finder.find_in_folder(folder) if folder else finder.find_or_install())
    context.saved_state[key] = programs.to_json()
    return programs


@dataclass(frozen=True)
class _Finder:
    """Looks for one package on one host."""

    host: Host
    facts: Facts
    package: Package
    version: str | None
    report_progress: Callable[[str], None]

    async def find_in_folder(self, folder: str) -> Programs:
        """Return the programs in the folder that the recipe names, or in its `bin`."""
        found, errors = await self._search(quote(folder, f"{folder}/bin"))
        if not found:
            raise HostError(
                f"{self.host.name}: can't run {', '.join(self.package.programs)} from {folder}: {errors}; "
                "correct server.programs, and open it to all users if the login is root"
            )
        if not self._has_wanted_version(found[0]):
            wanted = self.version or f"{self.package.oldest} or later"
            raise HostError(f"{self.host.name}: {folder} holds {found[0].build}, not {wanted}; correct server.programs")
        return found[0]

    async def find_or_install(self) -> Programs:
        """Return the newest suitable programs, preferring the host's own to labctl's. Install them if none suit."""
        name = self.package.name
        # An old version that was installed for another recipe must not become the default.
        pattern = f"{name}-*" if self.version else f"{name}-newest-*"
        installed = f"{quote(await self.host.directory())}/programs/{pattern}/bin"
        found, _ = await self._search(" ".join([*self.package.folders, "$PATH", installed]))
        if suitable := [programs for programs in found if self._has_wanted_version(programs)]:
            return max(suitable, key=lambda programs: (not programs.pins, programs.version))
        spec = f"{name} {self.version}.*" if self.version else f"{name} >={self.package.oldest}"
        return await self._install([spec])

    async def find_same_build(self, saved: Programs) -> Programs:
        """Return the build that the experiment began with. Install it again if it was labctl's and is gone."""
        found, _ = await self._search(quote(saved.folder))
        if saved in found:
            return saved
        if saved.pins:
            pins = [pin.split("=") for pin in saved.pins.split()]
            return await self._install([f"{name} =={version} {build}" for name, version, build in pins])
        problem = f"now holds {found[0].build}" if found else "no longer has it"
        raise HostError(
            f"{self.host.name}: the experiment began with {saved.build}, but {saved.folder} {problem}; "
            "put that build back, or start a new experiment"
        )

    def _has_wanted_version(self, programs: Programs) -> bool:
        wanted = parse_version(self.version or "")
        return programs.version >= parse_version(self.package.oldest) and programs.version[: len(wanted)] == wanted

    async def _install(self, specs: list[str]) -> Programs:
        name = self.package.name
        prefix = await conda.install(self.host, self.facts, name, self.version or "newest", specs, self.report_progress)
        found, errors = await self._search(quote(f"{prefix}/bin"))
        if not found:
            raise HostError(
                f"{self.host.name}: can't run the {name} that was installed in {prefix}: {errors}; "
                "set LABCTL_HOST_DIR there to a folder that all users can enter and run programs from"
            )
        return found[0]

    async def _search(self, folders: str) -> tuple[list[Programs], str]:
        """Return the installations in these folders, and the error text to show if there are none.

        `folders` is shell text: the host expands its patterns, and splits its variables at colons.
        """
        script = script_text("labctl.servers", "find_programs.sh")
        argv = unprivileged(self.facts, ["sh", "-c", script, "sh", " ".join(self.package.programs), conda.PINS_FILE])
        command = f"IFS=:; exec {quote(*argv)} {folders}"
        result = await self.host.run(command, check=False, label=f"look for {self.package.name}")
        found = []
        for line in result.stdout.splitlines():
            fields = line.split("\t", 2)
            if line.startswith("/") and len(fields) == 3:
                folder, pins, build = fields
                found.append(Programs(folder, build, pins))
        return found, last_lines(result.stderr) if result.stderr.strip() else "not found"
