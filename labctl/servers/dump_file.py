"""A dump that pg_dump wrote, on the controller: finding its format, and reading it in pieces."""

import bz2
import gzip
import hashlib
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Format = Literal["plain", "custom", "tar", "directory"]

_PIECE_BYTES = 1 << 18
_HEAD_BYTES = 4096
_ARCHIVE_MAGIC = b"PGDMP"
_PLAIN_HEADER = b"-- PostgreSQL database dump"
_PLAIN_TRAILER = b"-- PostgreSQL database dump complete"

# By the first bytes of a file: the program that decompresses it on the host, and Python's way to open it, if any.
_COMPRESSIONS: dict[bytes, tuple[str, Callable[[Path], Any] | None]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ": ("xz", lzma.open),
    b"\x04\x22\x4d\x18": ("lz4", None),
    b"\x28\xb5\x2f\xfd": ("zstd", None),
}
# By the version of the archive format: the oldest pg_restore that reads it.
_OLDEST_PG_RESTORE = {(1, 16): "17", (1, 15): "16", (1, 14): "12", (1, 13): "10"}


@dataclass(frozen=True)
class DumpFile:
    """A dump whose format is known."""

    path: Path
    format: Format
    decompressor: str | None
    """The program that decompresses it, if it is compressed as a whole."""
    oldest_pg_restore: str
    files: Sequence[Path]
    size_bytes: int
    fingerprint: str
    """A digest of the files' paths, sizes and times of change."""

    @property
    def restored_bytes(self) -> int:
        """A guess at the size of the restored database, with its indexes."""
        is_compressed = self.decompressor or self.format in ("custom", "directory")
        return int(self.size_bytes * (4 if is_compressed else 1.5))

    def require_unchanged(self, saved_state: MutableMapping[str, Any]) -> None:
        """Raise ValueError if an experiment's saved state knows another version of the dump. Else save this one."""
        if saved_state.setdefault(f"postgres dump {self.path}", self.fingerprint) != self.fingerprint:
            raise ValueError(f"{self.path} has changed since the experiment began; start a new experiment")

    def pieces(self) -> Iterator[bytes]:
        """Yield the dump in small pieces. A directory is yielded as a tar archive."""
        if self.format != "directory":
            yield from _file_pieces(self.path)
            return
        for file in self.files:
            member = tarfile.TarInfo(file.name)
            member.size = file.stat().st_size
            yield member.tobuf(tarfile.GNU_FORMAT)
            yield from _file_pieces(file)
            yield bytes(-member.size % tarfile.BLOCKSIZE)
        yield bytes(2 * tarfile.BLOCKSIZE)


def inspect_dump(path: Path) -> DumpFile:
    """Return a dump's format and size, from its first and last bytes. Raise ValueError if it can't be restored."""
    try:
        return _inspect(path)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}") from error


def _inspect(path: Path) -> DumpFile:
    dump_format: Format
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        decompressor, head = _read_head(path / "toc.dat") if path / "toc.dat" in files else (None, b"")
        if not head.startswith(_ARCHIVE_MAGIC):
            raise ValueError(f"{path} is a folder without pg_dump's toc.dat; name a dump")
        dump_format = "directory"
    elif path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; save the dump in one")
    else:
        files = [path]
        decompressor, head = _read_head(path)
        dump_format = _format_of(path, head) if head or not decompressor else "plain"
        if dump_format == "plain" and not decompressor and _PLAIN_HEADER in head:
            _check_trailer(path)
    archive_version = tuple(head.partition(_ARCHIVE_MAGIC)[2][:2]) if dump_format != "plain" else ()
    oldest = next((oldest for since, oldest in _OLDEST_PG_RESTORE.items() if archive_version >= since), "9.5")
    versions = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    size_bytes = sum(size for _, size, _ in versions)
    fingerprint = hashlib.sha256(ascii(versions).encode()).hexdigest()[:12]
    return DumpFile(path, dump_format, decompressor, oldest, files, size_bytes, fingerprint)


def _read_head(path: Path) -> tuple[str | None, bytes]:
    """Return a file's decompressor, and the start of its content. That is empty if Python can't decompress it."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    for magic, (decompressor, open_compressed) in _COMPRESSIONS.items():
        if head.startswith(magic):
            if not open_compressed:
                return decompressor, b""
            with open_compressed(path) as file:
                return decompressor, file.read(_HEAD_BYTES)
    return None, head


def _format_of(path: Path, head: bytes) -> Format:
    if head.startswith(_ARCHIVE_MAGIC):
        return "custom"
    if head.startswith(b"toc.dat\0"):
        return "tar"
    if not head.strip():
        raise ValueError(f"{path} is empty; check that pg_dump succeeded")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError(f"{path} is UTF-16, as PowerShell's `>` writes it; write it again with `pg_dump -f FILE`")
    if b"\0" in head:
        raise ValueError(f"{path} is in none of pg_dump's formats; if it is an archive that holds a dump, unpack it")
    if b"-- PostgreSQL database cluster dump" in head:
        raise ValueError(f"{path} is from pg_dumpall, and holds a whole cluster; dump one database with pg_dump")
    return "plain"


def _check_trailer(path: Path) -> None:
    """Raise ValueError if a plain dump lacks the comment that pg_dump ends with."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _PIECE_BYTES))
        if _PLAIN_TRAILER not in file.read():
            raise ValueError(f"{path} is cut short: pg_dump's last line is missing; dump or copy it again")


def _file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            yield piece
