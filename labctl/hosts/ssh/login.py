"""Logging in to one SSH server as `ssh` would. Each jump host has a login of its own, with the same checks."""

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
from labctl.hosts.ssh.keys import DEFAULT_IDENTITIES, Identities, add_known_host, read_known_hosts
from labctl.hosts.transport import link_timeout
from labctl.paths import expanded

_CONNECT_TIMEOUT_S = 20
# Hosts connect in parallel, and often share a jump host or a key. This lock makes them ask one question at a time,
# so that a later host can use the answer to an earlier one.
_prompt_locks: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = weakref.WeakKeyDictionary()


class _Client(asyncssh.SSHClient):
    """Records the host key and the login methods that the server offers.

    These callbacks can't wait for the user, so `Hop` asks after a failed try, and then tries again.
    """

    def __init__(self, keys: list[asyncssh.SSHKeyPair], password: str | None) -> None:
        self._keys: Iterator[asyncssh.SSHKeyPair] = iter(keys)
        self._password = password
        self.last_key: asyncssh.SSHKeyPair | None = None
        self.untrusted_key: asyncssh.SSHKey | None = None
        self.accepts_password = False

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.untrusted_key = key
        return False

    def public_key_auth_requested(self) -> list[asyncssh.SSHKeyPair] | None:
        self.last_key = next(self._keys, None)
        return [self.last_key] if self.last_key else None

    def password_auth_requested(self) -> str | None:
        self.accepts_password = True
        password, self._password = self._password, None
        return password


class Hop:
    """One SSH server on the route to a host, with its options from the SSH config."""

    def __init__(self, name: str, login: Login) -> None:
        self.name, self._login = name, login
        self._address = parse_address(name)
        self._config_files = config_files(login.ssh_config)
        self._config = self._read_config()
        self._host: str = self._option("Hostname", self._address.name)
        self._port: int = self._option("Port", 22)
        self._user: str = self._option("User", getpass.getuser())
        self._key_name: str = self._option("HostKeyAlias", self._host)
        user_files = self._option("UserKnownHostsFile", ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]) or [os.devnull]
        global_files = self._option("GlobalKnownHostsFile", ["/etc/ssh/ssh_known_hosts"])
        self._known_hosts_files = [expanded(file) for file in (*user_files, *global_files)]
        self._identities = Identities(
            self._option("IdentityFile", DEFAULT_IDENTITIES), self._option("CertificateFile", []), login
        )
        self._password_key = f"password {self._user}@{self._host}:{self._port}"
        self._accepted_keys: list[asyncssh.SSHKey] = []
        self.used_agent = False

    @property
    def jump_hosts(self) -> list[str]:
        """The names in this server's ProxyJump option."""
        return [name.strip() for name in self._option("ProxyJump", "").split(",") if name.strip()]

    async def log_in(self, through: asyncssh.SSHClientConnection | None) -> asyncssh.SSHClientConnection:
        """Log in, directly or `through` a jump host. Ask about an unknown host key or a secret if that is needed."""
        asked: set[str] = set()
        while True:
            async with self._agent_keys() as agent_keys:
                keys = [*self._identities.load_usable(), *agent_keys]
                client = _Client(keys, self._login.secrets.get(self._password_key))
                try:
                    connection = await self._attempt(client, through)
                except asyncssh.HostKeyNotVerifiable as error:
                    await self._confirm_host_key(client.untrusted_key, error)
                except (asyncssh.PermissionDenied, asyncssh.ProtocolError) as error:
                    if not await self._ask_for_secret(client, asked):
                        raise self._login_error(client, error) from error
                except (OSError, asyncssh.Error, asyncssh.ChannelOpenError) as error:
                    raise Unreachable(self._connection_error_message(error)) from error
                except ValueError as error:
                    raise HostError(f"{self.name}: the SSH config asks for something unsupported: {error}") from error
                else:
                    self.used_agent = client.last_key in agent_keys
                    return connection

    async def _attempt(
        self, client: _Client, through: asyncssh.SSHClientConnection | None
    ) -> asyncssh.SSHClientConnection:
        trusted, authorities, revoked = self._known_keys()
        # Prefer the algorithms of the known keys. Allow the others too, so that a key of a new type is reported as
        # a changed key and not as a failed negotiation.
        algorithms = [name for key in trusted for name in key.sig_algorithms] + get_default_public_key_algs()
        prefer_known = trusted and not authorities and not self._option("HostKeyAlgorithms", None)
        return await asyncssh.connect(
            self._address.name,
            self._address.port or (),
            username=self._address.user or (),
            config=list(self._config_files) or None,
            tunnel=through,
            client_factory=lambda: client,
            known_hosts=([*trusted, *self._accepted_keys], authorities, revoked),
            server_host_key_algs=[name.decode() for name in dict.fromkeys(algorithms)] if prefer_known else (),
            client_keys=None,
            agent_identities=None,
            agent_forwarding=False,
            x509_trusted_certs=None,
            connect_timeout=self._option("ConnectTimeout", _CONNECT_TIMEOUT_S),
            keepalive_interval=link_timeout() / 4,
            keepalive_count_max=3,
        )

    def _read_config(self) -> SSHClientConfig:
        target = getpass.getuser(), self._address.user or (), self._address.name, self._address.port or ()
        try:
            config = SSHClientConfig.load(None, self._config_files, False, False, False, *target)
            if config.has_match_final():
                config = SSHClientConfig.load(config, self._config_files, True, False, True, *target)
        except (OSError, ValueError) as error:
            raise InputError(f"can't use the SSH config: {error}") from error
        assert isinstance(config, SSHClientConfig)
        return config

    def _option(self, name: str, default: Any) -> Any:
        value = self._config.get(name)
        return default if value is None else value

    def _known_keys(self) -> tuple[list[asyncssh.SSHKey], list[asyncssh.SSHKey], list[asyncssh.SSHKey]]:
        """Return this server's trusted keys, certificate authorities and revoked keys."""
        known = read_known_hosts(self._known_hosts_files)
        trusted, authorities, revoked, *_ = known.match(self._key_name, "", self._key_port)
        return list(trusted), list(authorities), list(revoked)

    @property
    def _key_port(self) -> int | None:
        """The port in this server's `known_hosts` entry. There is none for port 22 or with HostKeyAlias."""
        return None if self._port == 22 or self._key_name != self._host else self._port

    @contextlib.asynccontextmanager
    async def _agent_keys(self) -> AsyncIterator[list[asyncssh.SSHKeyPair]]:
        """Yield the agent's keys, with those that the config names first. They work until the block ends."""
        path = self._option("IdentityAgent", "SSH_AUTH_SOCK")
        path = os.environ.get(path.lstrip("$"), "") if path.startswith(("$", "SSH_AUTH_SOCK")) else path
        keys: list[asyncssh.SSHKeyPair] = []
        async with contextlib.AsyncExitStack() as stack:
            if path and self._config.get("IdentityAgent", "") is not None:
                with contextlib.suppress(OSError, ValueError, asyncssh.Error):
                    agent = await stack.enter_async_context(asyncssh.connect_agent(os.path.expanduser(path)))
                    keys = list(await agent.get_keys())
            named = self._identities.public_keys() if keys else set()
            keys.sort(key=lambda key: key.key_public_data not in named)
            identities_only = self._option("IdentitiesOnly", False)
            yield [key for key in keys if not identities_only or key.key_public_data in named]

    async def _confirm_host_key(self, key: asyncssh.SSHKey | None, error: Exception) -> None:
        """Ask the user whether to trust an unknown host key. Raise HostKeyError if not, or if the key has changed."""
        if key is None or key in self._accepted_keys:
            raise HostKeyError(f"{self.name}: its host key is refused: {error}")
        file = self._known_hosts_files[0]
        fingerprint = f"{key.get_algorithm()} {key.get_fingerprint()}"
        async with _prompt_locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            trusted = self._known_keys()[0]
            if trusted and key not in trusted:
                raise HostKeyError(
                    f"{self.name}: its host key has changed, to {fingerprint}; someone may be intercepting the "
                    f"connection. If you changed the key, remove the old key from {file}"
                )
            if not trusted:
                question = f"{self.name} is not a known host. Its key is {fingerprint}. Trust it and add it to {file}?"
                if not self._login.prompter or not await self._login.prompter.confirm(question):
                    raise HostKeyError(
                        f"{self.name}: its host key is unknown ({fingerprint}); check it, and accept it on a terminal "
                        f"with `labctl inspect {self.name}` or with `ssh`"
                    )
                add_known_host(file, self._key_name, self._key_port or 22, key)
        self._accepted_keys.append(key)

    async def _ask_for_secret(self, client: _Client, asked: set[str]) -> bool:
        """Ask for a passphrase or password that is not yet in `asked`. Return True if there is a new one to try."""
        prompter, secrets = self._login.prompter, self._login.secrets
        if not prompter:
            return False
        secrets.pop(self._password_key, None)
        async with _prompt_locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            for path in self._identities.locked:
                if str(path) not in asked:
                    asked.add(str(path))
                    if f"key {path}" not in secrets:
                        await self._identities.unlock(path)
                    if f"key {path}" in secrets:
                        return True
            if client.accepts_password and "password" not in asked:
                asked.add("password")
                if password := await prompter.secret(f"Password for {self._user}@{self._host}"):
                    secrets[self._password_key] = password
                    return True
        return False

    def _login_error(self, client: _Client, error: Exception) -> Unreachable:
        if isinstance(error, asyncssh.ProtocolError) and "authentication" not in str(error).lower():
            return Unreachable(self._connection_error_message(error))
        remedy = "check the user name, and that your key is in authorized_keys there"
        if self._identities.locked:
            remedy = f"{self._identities.locked[0]} needs its passphrase: use a terminal, or add it to ssh-agent"
        elif client.accepts_password and not self._login.prompter:
            remedy += "; a password can be typed only on a terminal"
        return LoginRefused(f"{self.name}: the login as {self._user} was refused; {remedy}")

    def _connection_error_message(self, error: Exception) -> str:
        cause = str(error) or "no answer in time"
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
        return f"{self.name}: can't reach {self._host} port {self._port}: {cause}; check that `ssh` can connect"
