"""Installing programs from conda-forge on a host.

The controller downloads the packages and uploads an archive, so the host needs no internet, Python or root.
"""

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
from labctl.hosts.host import Host
from labctl.hosts.script_files import shell_script
from labctl.model.facts import Facts
from labctl.servers.storage import storage_at
from labctl.text import last_lines
from labctl.units import format_size

if TYPE_CHECKING:
    from rattler import RepoDataRecord

PINS_FILE = "labctl-packages"
"""The file in each installation that lists its packages as `name=version=build`."""

_Platform = Literal["linux-64", "linux-aarch64", "linux-ppc64le"]
_PLATFORMS: dict[str, _Platform] = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}
_UNUSED_FILES = re.compile(r"(include|conda-meta|man|share/(doc|man|info|terminfo)|lib/terminfo)(/|$)|.*\.a$")
_SLOWEST_UPLOAD_BYTES_PER_S = 20_000
_ENTRY_OVERHEAD_BYTES = 2048  # on average, a file wastes half of its last block


async def install(
    host: Host,
    facts: Facts,
    name: str,
    version_label: str,
    specs: Sequence[str],
    report_progress: Callable[[str], None],
) -> str:
    """Install the packages that match `specs` in labctl's directory on the host, and return their folder."""
    remedy = f"install {name} on {host.name} yourself"
    platform = _PLATFORMS.get(facts.arch or "")
    # With glibc, this prints two words, such as "glibc 2.28".
    libc = (await host.run("getconf GNU_LIBC_VERSION", check=False)).stdout.split()
    if not platform or len(libc) != 2:
        unsupported = "its C library" if platform else facts.arch
        raise HostError(f"{host.name}: conda-forge has no {name} for {unsupported}; {remedy}")
    kernel = re.match(r"\d+\.\d+", facts.kernel or "")
    system = {"__glibc": libc[1], "__linux": kernel[0] if kernel else "3.10", "__unix": "0"}
    directory = f"{await host.directory()}/programs"
    compress = not host.is_local
    cache = paths.cache() / "conda"
    report_progress(f"getting {name} from conda-forge")
    try:
        cache.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix="staging-", dir=cache, ignore_cleanup_errors=True)
    except OSError as error:
        raise HostError(f"can't write to {cache}: {error.strerror}; make room, or set LABCTL_CACHE") from error
    with staging as folder:
        tree, archive = Path(folder, "tree"), Path(folder, "archive")
        try:
            records = await _solve(specs, platform, system, cache)
            pins = " ".join(sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records))
            prefix = f"{directory}/{name}-{version_label}-{hashlib.sha256(pins.encode()).hexdigest()[:10]}"
            await _link(records, platform, tree, prefix, cache)
            unpacked_bytes = await _pack(tree, pins, archive, compress=compress)
        except Exception as error:  # rattler's errors have no common base
            raise HostError(_error_message(error, specs[0] if len(specs) == 1 else name, remedy)) from error
        (await storage_at(host, directory)).require(host.name, unpacked_bytes, name)
        upload_bytes = archive.stat().st_size
        report_progress(f"installing {name} on {host.name} ({format_size(upload_bytes)})")
        tar_options = ["-z"] if compress else []
        arguments = [f"{directory}/.{name}.part", prefix, PINS_FILE, *tar_options]
        await host.run(
            shell_script("labctl.servers", "unpack_programs.sh", *arguments),
            stdin=archive,
            timeout=600 + upload_bytes / _SLOWEST_UPLOAD_BYTES_PER_S,
            label=f"unpack {name} into {prefix}",
        )
    return prefix


def _error_message(error: Exception, wanted: str, remedy: str) -> str:
    """Return a one-line message for an error from rattler, which draws its causes as a tree."""
    cause = last_lines(re.sub(r"[─│├└]|Caused by:", "", str(error)))
    if type(error).__name__ == "SolverError":
        return f"conda-forge has no {wanted} for this host ({cause}); choose another version, or {remedy}"
    return f"can't get {wanted} from conda-forge ({cause}); check this machine's network and disk, or {remedy}"


async def _solve(
    specs: Sequence[str], platform: _Platform, system: dict[str, str], cache: Path
) -> list["RepoDataRecord"]:
    """Return the packages to install. `system` gives the host's glibc and kernel as conda's virtual packages."""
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
    """Download the packages and install them in `tree`. They will work only at `prefix`, which is written into them."""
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
    """Write `tree` to a tar archive, and return about how many bytes it needs when unpacked.

    The pins file comes last, so its presence on the host proves that the upload was complete.
    """
    size = 0
    # A thread can't be cancelled, so this makes it skip the remaining files.
    cancelled = threading.Event()

    def filter_entry(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal size
        if cancelled.is_set() or _UNUSED_FILES.match(entry.name):
            return None
        size += entry.size + _ENTRY_OVERHEAD_BYTES
        entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
        return entry

    def pack() -> None:
        members = sorted(tree.iterdir())
        (tree / PINS_FILE).write_text(pins)
        with tarfile.open(archive, "w:gz", compresslevel=1) if compress else tarfile.open(archive, "w") as tar:
            for member in [*members, tree / PINS_FILE]:
                tar.add(member, member.name, filter=filter_entry)

    try:
        await asyncio.to_thread(pack)
    finally:
        cancelled.set()
    return size
