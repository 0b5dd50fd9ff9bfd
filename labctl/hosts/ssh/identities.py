"""The user's identity files for an SSH login."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

import asyncssh

from labctl.hosts.login import Login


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
        self._files = [path for name in files if (path := Path(name)).is_file()]
        self._certificates = tuple(str(path) for name in certificates if (path := Path(name)).is_file())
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
        # Only an agent can sign with a security key, for which the file is just a handle.
        return [pair for pair in pairs if not pair.algorithm.startswith(b"sk-")]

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
