"""Deciding whether to trust an SSH server's host key, from the sources that `ssh` uses."""

import asyncio
import base64
import contextlib
import functools
import hmac
import os
import re
import secrets
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import asyncssh

from labctl.errors import HostError, HostKeyError
from labctl.hosts.login import Login
from labctl.hosts.ssh.config import expand_home
from labctl.hosts.ssh.options import SshOptions
from labctl.text import last_lines

_COMMAND_TIMEOUT_S = 60
_REVOCATION_LIST_MAGIC = b"SSHKRL\n"


@dataclass(frozen=True)
class OfferedKey:
    """A host key or host certificate, as a server sent it."""

    data: bytes

    @property
    def algorithm(self) -> str:
        """The key's type, such as `ssh-ed25519`."""
        return self.data[4 : 4 + int.from_bytes(self.data[:4])].decode(errors="replace")

    @property
    def is_certificate(self) -> bool:
        """Whether this is a certificate."""
        return "-cert-" in self.algorithm

    @property
    def line(self) -> str:
        """The key as a `.pub` file has it."""
        return f"{self.algorithm} {base64.b64encode(self.data).decode()}"

    @property
    def key(self) -> asyncssh.SSHKey:
        """The key itself, without any certificate."""
        if self.is_certificate:
            return asyncssh.import_certificate(self.line).key
        return asyncssh.import_public_key(self.line)


class HostKeys:
    """What is known of one server's host keys, for one login. Call `load` before each try."""

    def __init__(self, server: SshOptions, login: Login) -> None:
        self._server, self._login = server, login
        self._bare_name = server.get("hostkeyalias", server.host)
        has_port = server.port != 22 and not server.get("hostkeyalias")
        self._name = f"[{self._bare_name}]:{server.port}" if has_port else self._bare_name
        self._user_files = _split_paths(server.get("userknownhostsfile"))
        self._command_output = ""
        self._has_revocation_list = False
        self._reviewed: set[OfferedKey] = set()
        self._use_certificates = True
        self._has_own_entry = False
        self.trusted: list[asyncssh.SSHKey] = []
        self.authorities: list[asyncssh.SSHKey] = []
        self.revoked: list[asyncssh.SSHKey] = []

    async def load(self) -> None:
        """Read the `known_hosts` files, the output of KnownHostsCommand and the revoked keys."""
        if not self._reviewed:
            self._command_output = await self._run_known_hosts_command(None)
        texts = []
        for file in [*self._user_files, *_split_paths(self._server.get("globalknownhostsfile"))]:
            with contextlib.suppress(OSError):
                texts.append(file.read_text(errors="replace"))
        known = _parse_known_hosts("\n".join([*texts, self._command_output]))
        trusted, authorities, revoked, *_ = known.match(self._name, "", None)
        self.trusted, self.authorities, self.revoked = list(trusted), list(authorities), list(revoked)
        if accepted := self._login.host_keys.get(self._accepted_name):
            self.trusted.append(asyncssh.import_public_key(accepted))
        self._has_own_entry = bool(self.trusted)
        # An entry without the port can vouch for a key. A different key there may be another server's.
        trusted, authorities, revoked, *_ = known.match(self._bare_name, "", None)
        self.trusted = self.trusted or list(trusted)
        self.authorities += authorities
        self.revoked += [*revoked, *self._read_revoked_keys()]

    def in_order(self, algorithms: Sequence[str]) -> list[str]:
        """Sort host key algorithms so that those of known keys come first.

        The others stay, so that a key of a new type is reported as a changed key and not as a failed negotiation.
        """
        known = {name.decode() for key in self.trusted for name in key.sig_algorithms}

        def rank(name: str) -> int:
            if "-cert-" in name:
                return 0 if self.authorities and self._use_certificates else 3
            return 1 if name in known else 2

        return sorted(algorithms, key=rank)

    def needs_review(self, offered: OfferedKey) -> bool:
        """Return True if a program must judge this key before it is trusted, even if the key is known."""
        asks_about_key = re.search("%[fIKt]", self._server.get("knownhostscommand"))
        return bool(self._has_revocation_list or asks_about_key) and offered not in self._reviewed

    async def review(self, offered: OfferedKey | None, error: Exception) -> None:
        """Examine a host key that a login attempt rejected, so that the next attempt can accept it.

        Raise HostKeyError to refuse the key.
        """
        name = self._server.name
        if offered is None or "Unable to decode" in str(error):
            raise HostKeyError(f"{name}: its host key is refused: {error}")
        is_new = self.needs_review(offered)
        self._reviewed.add(offered)
        if is_new:
            await self._check_revocation_list(offered)
            self._command_output += "\n" + await self._run_known_hosts_command(offered)
            return
        if "revoked" in str(error).partition(" for host ")[0]:
            raise self._revoked_error(offered)
        if offered.is_certificate and self._use_certificates:
            self._use_certificates = False  # `ssh` too goes on with the plain key
            return
        if offered.is_certificate or offered.key in self.trusted:
            raise HostKeyError(f"{name}: its host key is refused: {error}")
        await self.load()  # the user may have accepted it meanwhile, for another host
        if offered.key not in self.trusted:
            await self._accept_unknown(offered)

    @property
    def _accepted_name(self) -> str:
        """The server's name in `Login.host_keys`. Machines behind different proxies may have the same address."""
        return " ".join([self._name, self._server.get("proxyjump"), self._server.get("host")])

    async def _accept_unknown(self, offered: OfferedKey) -> None:
        """Trust a key for this command and save it, if the config or the user agrees."""
        name, fingerprint = self._server.name, _fingerprint(offered)
        file = next((file for file in self._user_files[:1] if str(file) != os.devnull), None)
        if self._has_own_entry:
            raise HostKeyError(
                f"{name}: its host key has changed, to {fingerprint}; someone may be intercepting the "
                f"connection. If you changed the key, remove the old key{f' from {file}' if file else ''}"
            )
        checking, prompter = self._server.get("stricthostkeychecking", "ask"), self._login.prompter
        unknown = f"{name}: its host key is unknown ({fingerprint})"
        if checking in ("true", "yes"):
            raise HostKeyError(f"{unknown}, and StrictHostKeyChecking is on; check it, and add it to your known hosts")
        if checking == "ask":
            how = f"and add it to {file}" if file else "for this command"
            question = f"{name} is not a known host. Its key is {fingerprint}. Trust it {how}?"
            if not prompter or not await prompter.confirm(question):
                if file:
                    remedy = f"check it, and accept it on a terminal with `labctl inspect {name}` or with `ssh`"
                else:
                    remedy = "UserKnownHostsFile keeps no keys, so run this command on a terminal, or name a file there"
                raise HostKeyError(f"{unknown}; {remedy}")
        if file:
            entry = _hashed(self._name) if self._server.enabled("hashknownhosts") else self._name
            _append_line(file, f"{entry} {offered.line}")
        self._login.host_keys[self._accepted_name] = offered.line

    def _read_revoked_keys(self) -> list[asyncssh.SSHKey]:
        """Return the keys that RevokedHostKeys lists as text. Raise HostKeyError if the file can't be read."""
        file = self._server.get("revokedhostkeys")
        if not file:
            return []
        try:
            contents = Path(file).read_bytes()
            self._has_revocation_list = contents.startswith(_REVOCATION_LIST_MAGIC)
            lines = [] if self._has_revocation_list else map(bytes.split, contents.splitlines())
            keys = [base64.b64decode(words[1]) for words in lines if words and not words[0].startswith(b"#")]
            return [OfferedKey(data).key for data in keys]
        except (OSError, ValueError, IndexError) as error:
            cause = error.strerror if isinstance(error, OSError) else "a line is not a public key"
            raise HostKeyError(f"{self._server.name}: can't read RevokedHostKeys {file}: {cause}") from error

    async def _check_revocation_list(self, offered: OfferedKey) -> None:
        if self._has_revocation_list:
            argv = ["ssh-keygen", "-Q", "-f", self._server.get("revokedhostkeys"), "/dev/stdin"]
            status, output, errors = await self._run(argv, f"{offered.line}\n")
            if "REVOKED" in output:
                raise self._revoked_error(offered)
            if status:
                raise HostKeyError(f"{self._server.name}: can't read RevokedHostKeys {argv[3]}: {last_lines(errors)}")

    def _revoked_error(self, offered: OfferedKey) -> HostKeyError:
        return HostKeyError(f"{self._server.name}: its host key is revoked ({_fingerprint(offered)})")

    async def _run_known_hosts_command(self, offered: OfferedKey | None) -> str:
        """Return the `known_hosts` lines that KnownHostsCommand prints, before or after the server offers a key."""
        command = self._server.get("knownhostscommand")
        if not command:
            return ""
        tokens = {"H": self._name, "I": "ORDER", "f": "NONE", "t": "NONE", "K": "NONE"}
        if offered:
            fingerprint, text = offered.key.get_fingerprint(), offered.line.split()[1]
            tokens |= {"I": "HOSTNAME", "f": fingerprint, "t": offered.algorithm, "K": text}
        try:
            program, *arguments = shlex.split(command)
        except ValueError as error:
            raise HostKeyError(f"{self._server.name}: can't run the KnownHostsCommand `{command}`: {error}") from error
        argv = [program, *(self._server.expand(argument, variables=True, **tokens) for argument in arguments)]
        status, output, errors = await self._run(argv)
        if status:
            raise HostKeyError(f"{self._server.name}: the KnownHostsCommand `{command}` failed: {last_lines(errors)}")
        return output

    async def _run(self, argv: Sequence[str], stdin: str = "") -> tuple[int, str, str]:
        """Run a program on the controller, and return its exit status, stdout and stderr."""
        try:
            result = await asyncio.to_thread(
                subprocess.run, argv, input=stdin, capture_output=True, errors="replace", timeout=_COMMAND_TIMEOUT_S
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HostKeyError(f"{self._server.name}: can't check its host key with {argv[0]}: {error}") from error
        return result.returncode, result.stdout, result.stderr


def _fingerprint(offered: OfferedKey) -> str:
    return f"{offered.key.get_algorithm()} {offered.key.get_fingerprint()}"


def _split_paths(text: str) -> list[Path]:
    """Return the files of a list that `ssh -G` has joined with spaces, although a path may contain spaces too."""
    paths = []
    for piece in re.split(" (?=[/~])", text) if text else ():
        whole, words = expand_home(piece), [expand_home(word) for word in piece.split(" ")]
        are_several = not os.path.exists(whole) and any(map(os.path.isfile, words))
        paths += words if are_several else [whole]
    return [Path(path) for path in paths]


@functools.lru_cache(maxsize=4)
def _parse_known_hosts(text: str) -> asyncssh.SSHKnownHosts:
    known = asyncssh.SSHKnownHosts()
    for line in text.splitlines():
        # `ssh` also skips a line that it can't parse.
        with contextlib.suppress(ValueError):
            known.load(line)
    return known


def _hashed(name: str) -> str:
    """Return a host's name as HashKnownHosts writes it."""
    salt = secrets.token_bytes(20)
    return "|1|" + "|".join(
        base64.b64encode(part).decode() for part in (salt, hmac.digest(salt, name.encode(), "sha1"))
    )


def _append_line(file: Path, line: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        contents = file.read_bytes() if file.exists() else b""
        with file.open("a") as out:
            out.write(f"\n{line}\n" if contents and not contents.endswith(b"\n") else f"{line}\n")
    except OSError as error:
        raise HostError(f"can't add the host key to {file}: {error.strerror}") from error
