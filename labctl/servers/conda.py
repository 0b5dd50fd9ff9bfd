"""Installing from conda-forge: the controller downloads and links, so the host needs no internet, Python or root."""

import asyncio
import hashlib
import re
import tarfile
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from labctl import paths
from labctl.errors import HostError
from labctl.hosts.facts.read import Facts
from labctl.hosts.host import Host
from labctl.hosts.shell import quote
from labctl.servers.storage import storage_at
from labctl.text import last_lines
from labctl.units import format_size

if TYPE_CHECKING:
    from rattler import RepoDataRecord

PINS_FILE = "labctl-packages"

_Platform = Literal["linux-64", "linux-aarch64", "linux-ppc64le"]
_PLATFORMS: dict[str, _Platform] = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}
_UNUSED = re.compile(r"(include|conda-meta|man|share/(doc|man|info|terminfo)|lib/terminfo)(/|$)|.*\.a$")
_SLOWEST_UPLOAD = 20_000  # bytes a second

# A prefix gets its name only once it is whole and on disk.
_UNPACK = """
umask 022; part={part}; prefix={prefix}
trap 'rm -rf "$part"' EXIT; trap 'exit 1' HUP PIPE TERM
rm -rf "$part" && mkdir -p "$part" && tar -x{z}of - -C "$part" && [ -s "$part/{pins}" ] &&
  {{ sync -f "$part" 2>/dev/null || sync; }} && rm -rf "$prefix" && mv "$part" "$prefix"
"""


async def install(
    host: Host, facts: Facts, name: str, label: str, specs: Sequence[str], say: Callable[[str], None]
) -> str:
    """Install the packages under the host's directory, and give their prefix."""
    remedy = f"install {name} on {host.name} yourself"
    platform = _PLATFORMS.get(facts.arch or "")
    libc = (await host.run("getconf GNU_LIBC_VERSION", check=False)).stdout.split()
    if not platform or len(libc) != 2:
        raise HostError(
            f"{host.name}: conda-forge has no {name} for {'its C library' if platform else facts.arch}; {remedy}"
        )
    kernel = re.match(r"\d+\.\d+", facts.kernel or "")
    system = {"__glibc": libc[1], "__linux": kernel[0] if kernel else "3.10", "__unix": "0"}
    directory = f"{await host.directory()}/programs"
    cache = paths.cache() / "conda"
    say(f"getting {name} from conda-forge")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix="staging-", dir=cache, ignore_cleanup_errors=True)
    except OSError as error:
        raise HostError(f"can't write to {cache}: {error.strerror}; make room, or set LABCTL_CACHE") from error
    with staging as folder:
        tree, archive = Path(folder, "tree"), Path(folder, "archive")
        try:
            records = await _solve(specs, platform, system, cache)
            pins = " ".join(sorted(f"{it.name.normalized}={it.version}={it.build}" for it in records))
            prefix = f"{directory}/{name}-{label}-{hashlib.sha256(pins.encode()).hexdigest()[:10]}"
            await _link(records, platform, tree, prefix, cache)
            size = await _pack(tree, pins, archive, compress=not host.is_local)
        except Exception as error:  # rattler's errors have no common base
            raise HostError(_explain(error, specs[0] if len(specs) == 1 else name, remedy)) from error
        (await storage_at(host, directory)).require(host.name, size, name)
        upload = archive.stat().st_size
        say(f"installing {name} on {host.name} ({format_size(upload)})")
        part = quote(f"{directory}/.{name}.part")
        await host.run(
            _UNPACK.format(part=part, prefix=quote(prefix), z="" if host.is_local else "z", pins=PINS_FILE),
            stdin=archive,
            timeout=600 + upload / _SLOWEST_UPLOAD,
            label=f"unpack {name} into {prefix}",
        )
    return prefix


def _explain(error: Exception, wanted: str, remedy: str) -> str:
    cause = last_lines(re.sub(r"[─│├└]|Caused by:", "", str(error)))
    if type(error).__name__ == "SolverError":
        return f"conda-forge has no {wanted} for this host ({cause}); choose another version, or {remedy}"
    return f"can't get {wanted} from conda-forge ({cause}); check this machine's network and disk, or {remedy}"


async def _solve(
    specs: Sequence[str], platform: _Platform, system: dict[str, str], cache: Path
) -> list["RepoDataRecord"]:
    import rattler

    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in system.items()
    ]
    gateway = rattler.Gateway(cache_dir=cache / "index")
    return await rattler.solve(
        ["conda-forge"], specs, gateway=gateway, platforms=[platform, "noarch"], virtual_packages=virtual
    )


async def _link(records: list["RepoDataRecord"], platform: _Platform, tree: Path, prefix: str, cache: Path) -> None:
    """Programs have their prefix written into them, so a tree is made for the one place where it will stand."""
    import rattler

    await rattler.install(
        records,
        target_prefix=tree,
        alternative_target_prefix=prefix,
        platform=rattler.Subdir(platform),
        cache_dir=cache / "packages",
        execute_link_scripts=False,
        show_progress=False,
    )


async def _pack(tree: Path, pins: str, archive: Path, *, compress: bool) -> int:
    """Gives the unpacked size. The pins go in last, so that they prove an upload whole."""
    size = 0
    abandoned = threading.Event()

    def choose(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal size
        if abandoned.is_set() or _UNUSED.match(entry.name):
            return None
        size += entry.size + 2048
        entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
        return entry

    def pack() -> None:
        members = sorted(tree.iterdir())
        (tree / PINS_FILE).write_text(pins)
        with tarfile.open(archive, "w:gz", compresslevel=1) if compress else tarfile.open(archive, "w") as tar:
            for member in [*members, tree / PINS_FILE]:
                tar.add(member, member.name, filter=choose)

    try:
        await asyncio.to_thread(pack)
    finally:
        abandoned.set()
    return size
