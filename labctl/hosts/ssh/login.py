"""Logging in to one SSH server as `ssh` would. Each jump host has a login of its own, with the same checks."""

import asyncio
import contextlib
import os
import socket
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import asyncssh
from asyncssh.encryption import get_encryption_algs
from asyncssh.kex import get_kex_algs
from asyncssh.mac import get_mac_algs
from asyncssh.public_key import get_certificate_algs, get_default_public_key_algs, get_public_key_algs

from labctl.errors import HostError, Unreachable
from labctl.hosts.login import Login
from labctl.hosts.retry import LoginRefused
from labctl.hosts.ssh.config import expand_home
from labctl.hosts.ssh.host_keys import HostKeys, OfferedKey
from labctl.hosts.ssh.identities import Identities
from labctl.hosts.ssh.options import SshOptions
from labctl.hosts.ssh.proxy import Proxy
from labctl.hosts.transport import link_timeout

_ADDRESS_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
_CONNECT_TIMEOUT_S = 20
# Hosts connect in parallel, and often share a jump host or a key. This lock makes them ask one question at a time,
# so that a later host can use the answer to an earlier one.
_prompt_locks: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = weakref.WeakKeyDictionary()


def _prompt_lock() -> asyncio.Lock:
    return _prompt_locks.setdefault(asyncio.get_running_loop(), asyncio.Lock())


class _Client(asyncssh.SSHClient):
    """Records the host key and the login methods that the server offers.

    These callbacks can't wait for the user, so `Hop` asks after a failed try, and then tries again.
    """

    def __init__(self, keys: list[asyncssh.SSHKeyPair], password: str | None, host_keys: HostKeys) -> None:
        self._host_keys = host_keys
        self._keys: Iterator[asyncssh.SSHKeyPair] = iter(keys)
        self._password = password
        self.last_key: asyncssh.SSHKeyPair | None = None
        self.offered_key: OfferedKey | None = None
        self.accepts_password = False

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        # asyncssh has no callback for a key that it trusts, or for a certificate, and either may be revoked.
        validate = conn.validate_server_host_key

        def record_and_validate(key_data: bytes) -> asyncssh.SSHKey:
            self.offered_key = OfferedKey(key_data)
            if self._host_keys.needs_review(self.offered_key):
                raise asyncssh.HostKeyNotVerifiable("the host key is yet to be checked")
            return validate(key_data)

        conn.validate_server_host_key = record_and_validate  # type: ignore[method-assign]

    def public_key_auth_requested(self) -> list[asyncssh.SSHKeyPair] | None:
        self.last_key = next(self._keys, None)
        return [self.last_key] if self.last_key else None

    def password_auth_requested(self) -> str | None:
        self.accepts_password = True
        password, self._password = self._password, None
        return password


class Hop:
    """One SSH server on the route to a host, with its options from the SSH config."""

    def __init__(self, options: SshOptions, login: Login, *, is_jump_host: bool) -> None:
        self.name, self._options, self._login = options.name, options, login
        self._host, self._port, self._user = options.host, options.port, options.user
        self._is_jump_host = is_jump_host
        self._timeout_s = int(options.get("connecttimeout", "0")) or _CONNECT_TIMEOUT_S
        self._host_keys = HostKeys(options, login)
        self._identities = Identities(options.paths("identityfile"), options.paths("certificatefile"), login)
        self._password_key = f"password {self._user}@{self._host}:{self._port}"
        self.used_agent = False

    async def log_in(
        self, through: asyncssh.SSHClientConnection | Proxy | None, resources: contextlib.AsyncExitStack
    ) -> asyncssh.SSHClientConnection:
        """Log in, directly or `through` a jump host or a proxy. Ask about an unknown host key or a secret if needed.

        Closing `resources` ends the proxy.
        """
        asked: set[str] = set()
        while True:
            await self._host_keys.load()
            async with self._agent_keys() as agent_keys:
                keys = [*self._identities.load_usable(), *agent_keys]
                client = _Client(keys, self._login.secrets.get(self._password_key), self._host_keys)
                try:
                    connection = await self._attempt(client, through, resources)
                except asyncssh.HostKeyNotVerifiable as error:
                    async with _prompt_lock():
                        await self._host_keys.review(client.offered_key, error)
                except (asyncssh.PermissionDenied, asyncssh.ProtocolError) as error:
                    if not await self._ask_for_secret(client, asked):
                        raise self._login_error(client, error) from error
                except ValueError as error:
                    raise HostError(f"{self.name}: the SSH config asks for something unsupported: {error}") from error
                else:
                    self.used_agent = client.last_key in agent_keys
                    return connection

    async def _attempt(
        self,
        client: _Client,
        through: asyncssh.SSHClientConnection | Proxy | None,
        resources: contextlib.AsyncExitStack,
    ) -> asyncssh.SSHClientConnection:
        host_keys = self._host_keys
        async with contextlib.AsyncExitStack() as stack:
            route: dict[str, Any] = {"tunnel": through}
            if isinstance(through, Proxy):
                route = {"sock": await stack.enter_async_context(through.connect(self.name, self._timeout_s))}
            try:
                connection = await asyncssh.connect(
                    self._host,
                    self._port,
                    config=None,
                    client_factory=lambda: client,
                    known_hosts=(host_keys.trusted, host_keys.authorities, host_keys.revoked),
                    client_keys=None,
                    agent_identities=None,
                    x509_trusted_certs=None,
                    keepalive_interval=link_timeout() / 4,
                    keepalive_count_max=3,
                    **route,
                    **self._configured_arguments(),
                )
            except (asyncssh.HostKeyNotVerifiable, asyncssh.PermissionDenied, asyncssh.ProtocolError):
                raise
            except (OSError, asyncssh.Error, asyncssh.ChannelOpenError) as error:
                raise Unreachable(self._connection_error_message(error)) from error
            resources.push_async_exit(stack.pop_all())
            return connection

    def _configured_arguments(self) -> dict[str, Any]:
        """Return the arguments of `asyncssh.connect` that stand for options of the SSH config."""
        options = self._options
        host_key_algorithms = self._algorithms(
            "hostkeyalgorithms", lambda: get_certificate_algs() + get_public_key_algs()
        )
        return {
            "username": self._user,
            "connect_timeout": self._timeout_s,
            "family": _ADDRESS_FAMILIES.get(options.get("addressfamily"), socket.AF_UNSPEC),
            "local_addr": (options.get("bindaddress"), 0) if options.get("bindaddress") else None,
            "tcp_keepalive": options.enabled("tcpkeepalive", True),
            "host_key_alias": options.get("hostkeyalias", self._host),
            "server_host_key_algs": self._host_keys.in_order(
                host_key_algorithms
                or [name.decode() for name in get_certificate_algs() + get_default_public_key_algs()]
            ),
            "kex_algs": self._algorithms("kexalgorithms", get_kex_algs),
            "encryption_algs": self._algorithms("ciphers", get_encryption_algs),
            "mac_algs": self._algorithms("macs", get_mac_algs),
            "compression_algs": ["zlib@openssh.com", "none"] if options.enabled("compression") else (),
            "preferred_auth": options.get("preferredauthentications") or (),
            "public_key_auth": options.enabled("pubkeyauthentication", True),
            "password_auth": options.enabled("passwordauthentication", True),
            "host_based_auth": options.enabled("hostbasedauthentication"),
            "client_host_keysign": options.enabled("hostbasedauthentication") and options.enabled("enablesshkeysign"),
            "gss_auth": options.enabled("gssapiauthentication"),
            "gss_kex": options.enabled("gssapikeyexchange"),
            "gss_delegate_creds": options.enabled("gssapidelegatecredentials"),
            "env": list(options.values.get("setenv", ())),
            "send_env": list(options.values.get("sendenv", ())),
        }

    def _algorithms(self, keyword: str, supported: Callable[[], list[bytes]]) -> tuple[str, ...]:
        """Return those of an option's algorithms that asyncssh has, or none if the option is not set."""
        wanted = self._options.get(keyword)
        available = {name.decode() for name in supported()}
        names = tuple(name for name in wanted.split(",") if name in available)
        if wanted and not names:
            raise HostError(f"{self.name}: labctl supports none of the SSH config's {keyword}: {wanted}")
        return names

    @contextlib.asynccontextmanager
    async def _agent_keys(self) -> AsyncIterator[list[asyncssh.SSHKeyPair]]:
        """Yield the agent's keys, with those that the config names first. They work until the block ends."""
        path = self._options.values.get("identityagent", ["SSH_AUTH_SOCK"])[0]
        path = os.environ.get(path.lstrip("$"), "") if path.startswith(("$", "SSH_AUTH_SOCK")) else path
        keys: list[asyncssh.SSHKeyPair] = []
        async with contextlib.AsyncExitStack() as stack:
            if path not in ("", "none"):
                with contextlib.suppress(OSError, ValueError, asyncssh.Error):
                    agent = await stack.enter_async_context(asyncssh.connect_agent(expand_home(path)))
                    keys = list(await agent.get_keys())
            named = self._identities.public_keys() if keys else set()
            keys.sort(key=lambda key: key.key_public_data not in named)
            identities_only = self._options.enabled("identitiesonly")
            yield [key for key in keys if not identities_only or key.key_public_data in named]

    async def _ask_for_secret(self, client: _Client, asked: set[str]) -> bool:
        """Ask for a passphrase or password that is not yet in `asked`. Return True if there is a new one to try."""
        prompter, secrets = self._login.prompter, self._login.secrets
        if not prompter:
            return False
        secrets.pop(self._password_key, None)
        async with _prompt_lock():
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
        if self._is_jump_host:
            remedy += (
                f". If it needs a second factor, give it a ControlPath, and log in with `ssh -fNM {self.name}` first"
            )
        return LoginRefused(f"{self.name}: the login as {self._user} was refused; {remedy}")

    def _connection_error_message(self, error: Exception) -> str:
        cause = str(error) or "no answer in time"
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
        return f"{self.name}: can't reach {self._host} port {self._port}: {cause}; check that `ssh` can connect"
