"""A host's SSH options as `ssh -G` resolves them. This module avoids asyncssh, which is slow to import."""

import asyncio
import collections
import contextlib
import os
import pwd
import re
import shutil
import socket
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from labctl.errors import InputError, Unreachable
from labctl.hosts.login import Address, Login, parse_address
from labctl.hosts.ssh.config import config_files, expand_home
from labctl.text import last_lines

_MAX_HOPS = 10
_MAX_PROCESSES = 64
_TIMEOUT_S = 120  # a `Match exec` command may wait for the user to sign in
_SYSTEM_CONFIG = "/etc/ssh/ssh_config"
_TOKEN = re.compile(r"%(.)")
_TOKEN_OR_VARIABLE = re.compile(r"%(.)|\$\{([^}]*)\}")


@dataclass(frozen=True)
class SshOptions:
    """The options for one SSH server: a host or a jump host."""

    name: str
    """The server as the user or a ProxyJump line names it."""
    values: Mapping[str, Sequence[str]]
    """The values of each keyword, which is in lower case."""

    def get(self, keyword: str, default: str = "") -> str:
        """Return a keyword's value, or `default` if it is unset or `none`."""
        value = self.values.get(keyword, ["none"])[0]
        return default if value == "none" else value

    def enabled(self, keyword: str, default: bool = False) -> bool:
        """Return whether a yes-or-no option is on."""
        return self.get(keyword, "yes" if default else "no") not in ("no", "false")

    @property
    def host(self) -> str:
        """The name or address to connect to."""
        return self.get("hostname")

    @property
    def port(self) -> int:
        """The port to connect to."""
        return int(self.get("port"))

    @property
    def user(self) -> str:
        """The user to log in as."""
        return self.values["user"][0]

    def paths(self, keyword: str) -> list[str]:
        """Return the files of an option that may be repeated, with `~`, tokens and variables expanded."""
        return [self.expand(expand_home(value)) for value in self.values.get(keyword, ()) if value != "none"]

    def expand(self, text: str, *, variables: bool = True, **more_tokens: str) -> str:
        """Expand the `%` tokens and `${VARIABLES}` that `ssh -G` leaves in a value."""
        alias, machine, account = self.get("host"), socket.gethostname(), pwd.getpwuid(os.getuid())
        tokens = {
            "%": "%",
            "C": self.get("%C"),
            "d": account.pw_dir,
            "h": self.host,
            "i": str(account.pw_uid),
            "j": self.get("proxyjump").rpartition(",")[2].rpartition("@")[2].partition(":")[0],
            "k": self.get("hostkeyalias", alias),
            "L": machine.partition(".")[0],
            "l": machine,
            "n": alias,
            "p": str(self.port),
            "r": self.user,
            "u": account.pw_name,
            **more_tokens,
        }

        def value_of(match: re.Match[str]) -> str:
            value = tokens.get(match[1]) if match[1] else os.environ.get(match[2])
            if value is None:
                raise InputError(f"{self.name}: {match[0]} has no value, in the SSH config's {text!r}")
            return value

        return (_TOKEN_OR_VARIABLE if variables else _TOKEN).sub(value_of, text)


@dataclass
class _Limits:
    """Makes hosts that share a jump host resolve it once, and bounds the number of `ssh` processes."""

    locks: dict[str, asyncio.Lock] = field(default_factory=lambda: collections.defaultdict(asyncio.Lock))
    processes: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MAX_PROCESSES))


_limits: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Limits] = weakref.WeakKeyDictionary()


async def resolve_route(name: str, login: Login) -> list[SshOptions]:
    """Return the options of each jump host on the way to a host, and last those of the host."""
    route = [await _resolve(name, parse_address(name), "", login)]
    while jumps := route[0].get("proxyjump"):
        if len(route) >= _MAX_HOPS:
            raise InputError(f"{name}: the ProxyJump lines of the SSH config go round in a circle")
        # `ssh` reaches the last jump host by running itself with the others as -J.
        earlier_jumps, _, jump = route[0].expand(jumps, variables=False).rpartition(",")
        # The user's name is from the config, and some gateways need marks in it that a host's name may not have.
        user, _, server = jump.removeprefix("ssh://").rpartition("@")
        route.insert(0, await _resolve(jump, replace(parse_address(server), user=user or None), earlier_jumps, login))
    return route


async def _resolve(name: str, address: Address, jumps: str, login: Login) -> SshOptions:
    """Return a server's options. They are resolved once, and kept in `login`."""
    key = f"{name} {jumps} {login.ssh_config or ''}"
    limits = _limits.setdefault(asyncio.get_running_loop(), _Limits())
    async with limits.locks[key], limits.processes:
        if key not in login.ssh_options:
            if shutil.which("ssh"):
                values = await _ask_ssh(name, address, jumps, login.ssh_config)
            else:
                values = _defaults(name, address, login.ssh_config)
            login.ssh_options[key] = {**values, "host": [address.name]}
    return SshOptions(name, login.ssh_options[key])


async def _ask_ssh(name: str, address: Address, jumps: str, config: str | None) -> dict[str, list[str]]:
    flags = {"-F": config and config_files(config)[0], "-l": address.user, "-p": address.port, "-J": jumps}
    arguments = [word for flag, value in flags.items() if value for word in (flag, str(value))] + ["--", address.name]
    values = await _run_ssh(name, arguments)
    if any("%C" in value for repeated in values.values() for value in repeated):
        # What this token is a hash of depends on the version of `ssh`, which expands it in ControlPath.
        values["%C"] = (await _run_ssh(name, ["-S", "%C", *arguments]))["controlpath"]
    return values


async def _run_ssh(name: str, arguments: Sequence[str]) -> dict[str, list[str]]:
    """Run `ssh -G`, and return the values that it prints for each keyword."""
    # Not a pipe, which a process that `Match exec` leaves in the background would keep open.
    with tempfile.TemporaryFile() as errors:
        process = await asyncio.create_subprocess_exec(
            "ssh",
            "-G",
            "-T",
            *arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(), _TIMEOUT_S)
        except TimeoutError:
            raise Unreachable(f"{name}: `ssh -G` hangs; check the `Match exec` lines of the SSH config") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        if process.returncode:
            errors.seek(0)
            cause = last_lines(errors.read().decode(errors="replace"))
            if "Could not resolve" in cause:
                raise Unreachable(f"{name}: {cause}")
            if "jumphost loop" in cause:
                raise InputError(f"{name}: the ProxyJump lines of the SSH config go round in a circle")
            raise InputError(f"{name}: `ssh` can't use the SSH config: {cause}")
    values: dict[str, list[str]] = {}
    for line in os.fsdecode(output).split("\n"):
        keyword, _, value = line.partition(" ")
        values.setdefault(keyword, []).append(value)
    return values


def _defaults(name: str, address: Address, config: str | None) -> dict[str, list[str]]:
    """Return OpenSSH's defaults, for a controller without `ssh`. Refuse if that would pass over a config."""
    files = [*map(str, config_files(config)), *([] if config else [_SYSTEM_CONFIG])]
    if unread := [file for file in files if os.path.exists(file) and os.path.getsize(file)]:
        raise InputError(
            f"{name}: there is no `ssh` in PATH, so the SSH config is not read ({', '.join(unread)}), and the name "
            "might lead to another machine; install OpenSSH's client, or give `-F /dev/null` and write the host as "
            "user@name:port"
        )
    return {
        "hostname": [address.name.lower()],
        "port": [str(address.port or 22)],
        "user": [address.user or pwd.getpwuid(os.getuid()).pw_name],
        "identityfile": [f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa")],
        "userknownhostsfile": ["~/.ssh/known_hosts ~/.ssh/known_hosts2"],
        "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts"],
    }
