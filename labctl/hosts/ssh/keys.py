"""The keys on both sides of an SSH login: known hosts, and the user's identities."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

import asyncssh

from labctl.errors import HostError
from labctl.hosts.login import Login
from labctl.paths import expanded

DEFAULT_IDENTITIES = [f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")]


def read_known_hosts(files: Sequence[Path]) -> asyncssh.SSHKnownHosts:
    texts = []
    for file in files:
        with contextlib.suppress(OSError):
            texts.append(file.read_text(errors="replace"))
    return _parse_known_hosts("\n".join(texts))


@functools.lru_cache(maxsize=4)
def _parse_known_hosts(text: str) -> asyncssh.SSHKnownHosts:
    known = asyncssh.SSHKnownHosts()
    for line in text.splitlines():
        # `ssh` passes over a line that it can't read.
        with contextlib.suppress(ValueError):
            known.load(line)
    return known


def remember_host(file: Path, name: str, port: int, key: asyncssh.SSHKey) -> None:
    entry = name if port == 22 else f"[{name}]:{port}"
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        old = file.read_bytes() if file.exists() else b""
        with file.open("a") as out:
            out.write(("\n" if old and not old.endswith(b"\n") else "") + f"{entry} {key.export_public_key().decode()}")
    except OSError as error:
        raise HostError(f"can't add the host key to {file}: {error.strerror}") from error


@functools.cache
def _load_identity(
    path: Path, data: bytes, passphrase: str | None, certificates: tuple[str, ...]
) -> Sequence[asyncssh.SSHKeyPair]:
    """Cached, since decrypting takes a good part of a second. `data` is there to notice a replaced file."""
    return asyncssh.load_keypairs([str(path)], passphrase, list(certificates))


class Identities:
    """The identity files for one host. Missing ones are passed over, as `ssh` does."""

    def __init__(self, files: Sequence[str], certificates: Sequence[str], login: Login) -> None:
        self._files = [path for name in files if (path := expanded(name)).is_file()]
        self._certificates = tuple(str(path) for name in certificates if (path := expanded(name)).is_file())
        self._login = login
        self.locked: list[Path] = []
        """Those that need a passphrase which is not known."""

    def usable(self) -> list[asyncssh.SSHKeyPair]:
        self.locked = []
        pairs: list[asyncssh.SSHKeyPair] = []
        for path in self._files:
            try:
                pairs += self._load(path, self._login.secrets.get(f"key {path}"))
            except (OSError, ValueError) as error:
                if "passphrase" in str(error).lower():
                    self.locked.append(path)
        return pairs

    def public(self) -> set[bytes]:
        """The public halves, by which an agent's keys are recognised."""
        found = set()
        for path in [*self._files, *(Path(f"{file}.pub") for file in self._files)]:
            with contextlib.suppress(OSError, ValueError):
                found.add(asyncssh.read_public_key(path).public_data)
        return found

    async def unlock(self, path: Path) -> None:
        assert self._login.prompter
        question = f"Passphrase for {path}"
        for _ in range(3):
            passphrase = await self._login.prompter.secret(question)
            if not passphrase:
                return
            with contextlib.suppress(ValueError):
                self._load(path, passphrase)
                self._login.secrets[f"key {path}"] = passphrase
                return
            question = f"Wrong passphrase. Passphrase for {path}"

    def _load(self, path: Path, passphrase: str | None) -> Sequence[asyncssh.SSHKeyPair]:
        return _load_identity(path, path.read_bytes(), passphrase, self._certificates)
