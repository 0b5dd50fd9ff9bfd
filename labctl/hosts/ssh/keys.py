"""The keys of an SSH login: the `known_hosts` files, and the user's identity files."""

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
    """Return the entries of these `known_hosts` files, skipping files and lines that can't be read."""
    texts = []
    for file in files:
        with contextlib.suppress(OSError):
            texts.append(file.read_text(errors="replace"))
    return _parse_known_hosts("\n".join(texts))


@functools.lru_cache(maxsize=4)
def _parse_known_hosts(text: str) -> asyncssh.SSHKnownHosts:
    known = asyncssh.SSHKnownHosts()
    for line in text.splitlines():
        # `ssh` also skips a line that it can't parse.
        with contextlib.suppress(ValueError):
            known.load(line)
    return known


def add_known_host(file: Path, name: str, port: int, key: asyncssh.SSHKey) -> None:
    """Append a host's key to a `known_hosts` file."""
    entry = name if port == 22 else f"[{name}]:{port}"
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        contents = file.read_bytes() if file.exists() else b""
        with file.open("a") as out:
            if contents and not contents.endswith(b"\n"):
                out.write("\n")
            out.write(f"{entry} {key.export_public_key().decode()}")
    except OSError as error:
        raise HostError(f"can't add the host key to {file}: {error.strerror}") from error


@functools.cache
def _load_identity(
    path: Path, contents: bytes, passphrase: str | None, certificates: tuple[str, ...]
) -> Sequence[asyncssh.SSHKeyPair]:
    """Load an identity file. The result is cached, because decrypting a key takes a good part of a second.

    `contents` is only part of the cache key, so that a replaced file is loaded again.
    """
    return asyncssh.load_keypairs([str(path)], passphrase, list(certificates))


class Identities:
    """The identity files for one host. Missing files are skipped, as `ssh` skips them."""

    def __init__(self, files: Sequence[str], certificates: Sequence[str], login: Login) -> None:
        self._files = [path for name in files if (path := expanded(name)).is_file()]
        self._certificates = tuple(str(path) for name in certificates if (path := expanded(name)).is_file())
        self._login = login
        self.locked: list[Path] = []
        """The encrypted files whose passphrase is not known, as of the last `load_usable`."""

    def load_usable(self) -> list[asyncssh.SSHKeyPair]:
        """Return the keys that can be loaded without a question, and note the others in `locked`."""
        self.locked = []
        pairs: list[asyncssh.SSHKeyPair] = []
        for path in self._files:
            try:
                pairs += self._load(path, self._login.secrets.get(f"key {path}"))
            except (OSError, ValueError) as error:
                if "passphrase" in str(error).lower():
                    self.locked.append(path)
        return pairs

    def public_keys(self) -> set[bytes]:
        """Return the public keys of these identities, by which they are recognised in an agent."""
        found = set()
        for path in [*self._files, *(Path(f"{file}.pub") for file in self._files)]:
            with contextlib.suppress(OSError, ValueError):
                found.add(asyncssh.read_public_key(path).public_data)
        return found

    async def unlock(self, path: Path) -> None:
        """Ask for a file's passphrase, up to three times, and keep the right one in `Login.secrets`."""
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
