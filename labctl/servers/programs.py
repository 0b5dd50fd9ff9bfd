"""Finding a package's programs on a host: those that the recipe names, else the host's, else conda-forge's."""

import re
from dataclasses import dataclass

from labctl.errors import HostError
from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.hosts.shell import quote
from labctl.servers.conda import PINS_FILE, install
from labctl.servers.context import ServerContext
from labctl.servers.process import unprivileged
from labctl.text import last_lines

# For each folder that has all the programs: its path, its conda packages and what the first program says it is.
_PROBE = f"""
cd /; programs=$1; shift
for folder; do
  for program in $programs; do [ -x "$folder/$program" ] || continue 2; done
  said=$("$folder/${{programs%% *}}" --version 2>&1 </dev/null) || {{ printf '%s\\n' "$said" >&2; continue; }}
  printf '%s\\t%s\\t%s\\n' "$folder" "$(cat "$folder/../{PINS_FILE}" 2>/dev/null)" "$(echo "$said" | head -n 1)"
done
"""


@dataclass(frozen=True)
class Package:
    name: str
    """On conda-forge."""
    programs: tuple[str, ...]
    """All must be in one folder. The first tells the version when given `--version`."""
    folders: tuple[str, ...] = ()
    """Shell patterns for where distributions keep them outside PATH."""
    oldest: str = "0"
    """The first version that will do."""


@dataclass(frozen=True)
class Programs:
    folder: str
    build: str
    """What `--version` prints."""
    pins: str = ""
    """Each conda package as `name=version=build`, if labctl installed them."""

    @property
    def version(self) -> tuple[int, ...]:
        return parse_version(self.build)

    def path(self, program: str) -> str:
        return f"{self.folder}/{program}"


def parse_version(text: str) -> tuple[int, ...]:
    """The first version number in a text; empty if there is none."""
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
    """Programs that the servers' user can run, on the host or the load host; the same ones for a whole experiment."""
    apart = load_host and context.load_host is not context.host
    host, facts = (context.load_host, context.load_facts) if apart else (context.host, context.facts)
    words = ["programs", "load-host" if apart else "", package.name, package.programs[0], package.oldest, version]
    key = " ".join(filter(None, [*words, folder]))
    if key in context.saved_state:
        return await _same_again(context, host, facts, package, version, Programs(**context.saved_state[key]))

    def suits(it: Programs) -> bool:
        wanted = parse_version(version or "")
        return it.version >= parse_version(package.oldest) and it.version[: len(wanted)] == wanted

    if folder:
        found, complaint = await _probe(host, facts, package, quote(folder, f"{folder}/bin"))
        if not found:
            raise HostError(
                f"{host.name}: can't run {', '.join(package.programs)} from {folder}: {complaint}; "
                "correct server.programs, and open it to all users if the login is root"
            )
        if not suits(found[0]):
            wanted = version or f"{package.oldest} or later"
            raise HostError(f"{host.name}: {folder} holds {found[0].build}, not {wanted}; correct server.programs")
        chosen = found[0]
    else:
        # An old version that another recipe asked for must not become the default.
        installed = f"{quote(await host.directory())}/programs/{package.name}-{'*' if version else 'newest-*'}/bin"
        found, _ = await _probe(host, facts, package, " ".join([*package.folders, "$PATH", installed]))
        if suitable := [it for it in found if suits(it)]:
            chosen = max(suitable, key=lambda it: (not it.pins, it.version))
        else:
            spec = f"{package.name} {version}.*" if version else f"{package.name} >={package.oldest}"
            chosen = await _install(context, host, facts, package, version, [spec])
    context.saved_state[key] = {"folder": chosen.folder, "build": chosen.build, "pins": chosen.pins}
    return chosen


async def _same_again(
    context: ServerContext, host: Host, facts: Facts, package: Package, version: str | None, kept: Programs
) -> Programs:
    found, _ = await _probe(host, facts, package, quote(kept.folder))
    if kept in found:
        return kept
    if kept.pins:
        specs = ["{} =={} {}".format(*pin.split("=")) for pin in kept.pins.split()]
        return await _install(context, host, facts, package, version, specs)
    now = f"now holds {found[0].build}" if found else "no longer has it"
    raise HostError(
        f"{host.name}: the experiment began with {kept.build}, but {kept.folder} {now}; "
        "put that build back, or start a new experiment"
    )


async def _install(
    context: ServerContext, host: Host, facts: Facts, package: Package, version: str | None, specs: list[str]
) -> Programs:
    prefix = await install(host, facts, package.name, version or "newest", specs, context.report_progress)
    found, complaint = await _probe(host, facts, package, quote(f"{prefix}/bin"))
    if not found:
        raise HostError(
            f"{host.name}: can't run the {package.name} that was installed in {prefix}: {complaint}; "
            "set LABCTL_HOST_DIR there to a folder that all users can enter and run programs from"
        )
    return found[0]


async def _probe(host: Host, facts: Facts, package: Package, folders: str) -> tuple[list[Programs], str]:
    """`folders` is shell text, in which a variable is split at its colons."""
    command = quote(*unprivileged(facts, ["sh", "-c", _PROBE, "sh", " ".join(package.programs)]))
    result = await host.run(f"IFS=:; exec {command} {folders}", check=False, label=f"look for {package.name}")
    rows = [line.split("\t", 2) for line in result.stdout.splitlines() if line.startswith("/")]
    found = [Programs(row[0], row[2], row[1]) for row in rows if len(row) == 3]
    return found, last_lines(result.stderr) if result.stderr.strip() else "not found"
