"""Logging in to one SSH server as `ssh` would. Each jump host is logged in to by itself, so it gets the same checks."""

import asyncio
import contextlib
import getpass
import os
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

import asyncssh
from asyncssh.config import SSHClientConfig
from asyncssh.public_key import get_default_public_key_algs

from labctl.errors import HostError, HostKeyError, InputError, Unreachable
from labctl.hosts.login import Login, parse_address
from labctl.hosts.retry import LoginRefused
from labctl.hosts.ssh.config import config_files
from labctl.hosts.ssh.keys import DEFAULT_IDENTITIES, Identities, read_known_hosts, remember_host
from labctl.hosts.transport import link_timeout
from labctl.paths import expanded

_CONNECT_TIMEOUT_S = 20
# Hosts are connected side by side, and often share a jump host or a key: one question at a time, and none twice.
_asking: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = weakref.WeakKeyDictionary()


class _Client(asyncssh.SSHClient):
    """Notes what the server showed and asked for. These callbacks can't wait for a person."""

    def __init__(self, keys: list[asyncssh.SSHKeyPair], password: str | None) -> None:
        self._keys: Iterator[asyncssh.SSHKeyPair] = iter(keys)
        self._password = password
        self.last_key: asyncssh.SSHKeyPair | None = None
        self.untrusted: asyncssh.SSHKey | None = None
        self.takes_password = False

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.untrusted = key
        return False

    def public_key_auth_requested(self) -> list[asyncssh.SSHKeyPair] | None:
        self.last_key = next(self._keys, None)
        return [self.last_key] if self.last_key else None

    def password_auth_requested(self) -> str | None:
        self.takes_password = True
        password, self._password = self._password, None
        return password


class Hop:
    """One server on the way, with what the SSH config says about it."""

    def __init__(self, name: str, login: Login) -> None:
        self.name, self._login = name, login
        self._address = parse_address(name)
        self._files = config_files(login.ssh_config)
        self._config = self._read_config()
        self._host: str = self._option("Hostname", self._address.name)
        self._port: int = self._option("Port", 22)
        self._user: str = self._option("User", getpass.getuser())
        self._key_name: str = self._option("HostKeyAlias", self._host)
        own = self._option("UserKnownHostsFile", ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]) or [os.devnull]
        shared = self._option("GlobalKnownHostsFile", ["/etc/ssh/ssh_known_hosts"])
        self._known_files = [expanded(file) for file in (*own, *shared)]
        self._identities = Identities(
            self._option("IdentityFile", DEFAULT_IDENTITIES), self._option("CertificateFile", []), login
        )
        self._password_key = f"password {self._user}@{self._host}:{self._port}"
        self._accepted: list[asyncssh.SSHKey] = []
        self.used_agent = False

    @property
    def jumps(self) -> list[str]:
        return [name.strip() for name in self._option("ProxyJump", "").split(",") if name.strip()]

    async def log_in(self, through: asyncssh.SSHClientConnection | None) -> asyncssh.SSHClientConnection:
        asked: set[str] = set()
        while True:
            async with self._agent_keys() as agent_keys:
                client = _Client([*self._identities.usable(), *agent_keys], self._login.secrets.get(self._password_key))
                try:
                    connection = await self._attempt(client, through)
                except asyncssh.HostKeyNotVerifiable as error:
                    await self._settle_host_key(client.untrusted, error)
                except (asyncssh.PermissionDenied, asyncssh.ProtocolError) as error:
                    if not await self._ask_for_secret(client, asked):
                        raise self._login_error(client, error) from error
                except (OSError, asyncssh.Error, asyncssh.ChannelOpenError) as error:
                    raise Unreachable(self._no_answer(error)) from error
                except ValueError as error:
                    raise HostError(f"{self.name}: the SSH config asks for something unsupported: {error}") from error
                else:
                    self.used_agent = client.last_key in agent_keys
                    return connection

    async def _attempt(
        self, client: _Client, through: asyncssh.SSHClientConnection | None
    ) -> asyncssh.SSHClientConnection:
        trusted, authorities, revoked = self._known_keys()
        # Known kinds of key come first; the others follow so that a changed kind is seen for what it is.
        kinds = [kind for key in trusted for kind in key.sig_algorithms] + get_default_public_key_algs()
        choose = trusted and not authorities and not self._option("HostKeyAlgorithms", None)
        return await asyncssh.connect(
            self._address.name,
            self._address.port or (),
            username=self._address.user or (),
            config=list(self._files) or None,
            tunnel=through,
            client_factory=lambda: client,
            known_hosts=([*trusted, *self._accepted], authorities, revoked),
            server_host_key_algs=[kind.decode() for kind in dict.fromkeys(kinds)] if choose else (),
            client_keys=None,
            agent_identities=None,
            agent_forwarding=False,
            x509_trusted_certs=None,
            connect_timeout=self._option("ConnectTimeout", _CONNECT_TIMEOUT_S),
            keepalive_interval=link_timeout() / 4,
            keepalive_count_max=3,
        )

    def _read_config(self) -> SSHClientConfig:
        who = getpass.getuser(), self._address.user or (), self._address.name, self._address.port or ()
        try:
            config = SSHClientConfig.load(None, self._files, False, False, False, *who)
            if config.has_match_final():
                config = SSHClientConfig.load(config, self._files, True, False, True, *who)
        except (OSError, ValueError) as error:
            raise InputError(f"can't use the SSH config: {error}") from error
        assert isinstance(config, SSHClientConfig)
        return config

    def _option(self, name: str, default: Any) -> Any:
        value = self._config.get(name)
        return default if value is None else value

    def _known_keys(self) -> tuple[list[asyncssh.SSHKey], list[asyncssh.SSHKey], list[asyncssh.SSHKey]]:
        known = read_known_hosts(self._known_files)
        trusted, authorities, revoked, *_ = known.match(self._key_name, "", self._key_port)
        return list(trusted), list(authorities), list(revoked)

    @property
    def _key_port(self) -> int | None:
        return None if self._port == 22 or self._key_name != self._host else self._port

    @contextlib.asynccontextmanager
    async def _agent_keys(self) -> AsyncIterator[list[asyncssh.SSHKeyPair]]:
        path = self._option("IdentityAgent", "SSH_AUTH_SOCK")
        path = os.environ.get(path.lstrip("$"), "") if path.startswith(("$", "SSH_AUTH_SOCK")) else path
        keys: list[asyncssh.SSHKeyPair] = []
        async with contextlib.AsyncExitStack() as stack:
            if path and self._config.get("IdentityAgent", "") is not None:
                with contextlib.suppress(OSError, ValueError, asyncssh.Error):
                    agent = await stack.enter_async_context(asyncssh.connect_agent(os.path.expanduser(path)))
                    keys = list(await agent.get_keys())
            named = self._identities.public() if keys else set()
            keys.sort(key=lambda key: key.key_public_data not in named)
            only = self._option("IdentitiesOnly", False)
            yield [key for key in keys if not only or key.key_public_data in named]

    async def _settle_host_key(self, key: asyncssh.SSHKey | None, error: Exception) -> None:
        """Return if the key is trusted now."""
        if key is None or key in self._accepted:
            raise HostKeyError(f"{self.name}: its host key is refused: {error}")
        file, shown = self._known_files[0], f"{key.get_algorithm()} {key.get_fingerprint()}"
        async with _asking.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            trusted = self._known_keys()[0]
            if trusted and key not in trusted:
                raise HostKeyError(
                    f"{self.name}: its host key has changed, to {shown}; someone may be in between. "
                    f"If the change is yours, remove the old key from {file}"
                )
            if not trusted:
                question = f"{self.name} is not a known host. Its key is {shown}. Trust it and add it to {file}?"
                if not self._login.prompter or not await self._login.prompter.confirm(question):
                    raise HostKeyError(
                        f"{self.name}: its host key is unknown ({shown}); check it, and accept it on a terminal "
                        f"with `labctl inspect {self.name}` or with `ssh`"
                    )
                remember_host(file, self._key_name, self._key_port or 22, key)
        self._accepted.append(key)

    async def _ask_for_secret(self, client: _Client, asked: set[str]) -> bool:
        """Whether there is something new to try."""
        prompter, secrets = self._login.prompter, self._login.secrets
        if not prompter:
            return False
        secrets.pop(self._password_key, None)
        async with _asking.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            for path in self._identities.locked:
                if str(path) not in asked:
                    asked.add(str(path))
                    if f"key {path}" not in secrets:
                        await self._identities.unlock(path)
                    if f"key {path}" in secrets:
                        return True
            if client.takes_password and "password" not in asked:
                asked.add("password")
                if password := await prompter.secret(f"Password for {self._user}@{self._host}"):
                    secrets[self._password_key] = password
                    return True
        return False

    def _login_error(self, client: _Client, error: Exception) -> Unreachable:
        if isinstance(error, asyncssh.ProtocolError) and "authentication" not in str(error).lower():
            return Unreachable(self._no_answer(error))
        remedy = "check the user name, and that your key is in authorized_keys there"
        if self._identities.locked:
            remedy = f"{self._identities.locked[0]} needs its passphrase: use a terminal, or add it to ssh-agent"
        elif client.takes_password and not self._login.prompter:
            remedy += "; a password can be typed only on a terminal"
        return LoginRefused(f"{self.name}: the login as {self._user} was refused; {remedy}")

    def _no_answer(self, error: Exception) -> str:
        cause = str(error) or "no answer in time"
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
        return f"{self.name}: can't reach {self._host} port {self._port}: {cause}; check that `ssh` gets there"
