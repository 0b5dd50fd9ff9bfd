"""A real OpenSSH server on loopback, which serves only the user who runs the tests."""

import asyncio
import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import labctl.hosts  # noqa: F401  (silences asyncssh's import)
from labctl import paths


def openssh(program):
    """Return the path of an OpenSSH program: the machine's own, or else one installed from conda-forge."""
    if found := shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin"):
        return found
    prefix = paths.cache() / f"test-openssh-{os.environ.get('PYTEST_XDIST_WORKER', 'main')}"
    if not (prefix / "bin" / program).exists():
        asyncio.run(_install(prefix))
    return str(prefix / "bin" / program)


async def _install(prefix):
    import rattler

    records = await rattler.solve(["conda-forge"], ["openssh"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def free_port():
    """Return a TCP port on loopback that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path, passphrase="", kind="ssh-ed25519"):
    """Write a new key pair to `path` and `path.pub`, and return `path`."""
    import asyncssh

    key = asyncssh.generate_private_key(kind)
    path.write_bytes(key.export_private_key(passphrase=passphrase or None))
    path.chmod(0o600)
    Path(f"{path}.pub").write_bytes(key.export_public_key())
    return path


class Sshd:
    """An sshd that runs inside a `with` block. In the client config `config`, the alias `db1` leads to it.

    Servers with different values of `host_dir` have different host locks, so each counts as a machine.
    """

    def __init__(self, folder, host_dir, settings="", environment=""):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.host_dir = host_dir
        self.user = getpass.getuser()
        self.port = free_port()
        self.host_key = make_key(self.folder / "host_key")
        self.key = make_key(self.folder / "user_key")
        self.authorized_keys = self.folder / "authorized_keys"
        self.authorized_keys.write_text(Path(f"{self.key}.pub").read_text())
        self.known_hosts = self.folder / "known_hosts"
        self.known_hosts.write_text(self.known_line(self.port))
        self.config = self.folder / "ssh_config"
        self.config.write_text(self.alias("db1"))
        self._settings = (
            f"{settings}\nListenAddress 127.0.0.1:{self.port}\nHostKey {self.host_key}\nPidFile none\n"
            f"AuthorizedKeysFile {self.authorized_keys}\nUsePAM no\nStrictModes no\nPasswordAuthentication no\n"
            f"KbdInteractiveAuthentication no\nPermitRootLogin yes\nMaxStartups 200\n"
            f"SetEnv LABCTL_HOST_DIR={host_dir} LABCTL_TEST_LOCK={host_dir} HOME={self.folder} {environment}\n"
        )
        self._process = None

    def known_line(self, port):
        """Return the `known_hosts` line for this server, as reached on `port`."""
        return f"[127.0.0.1]:{port} {Path(f'{self.host_key}.pub').read_text()}"

    def alias(self, name, port=None, extra=""):
        """Return a `Host` block for a client config that leads to this server."""
        return (
            f"Host {name}\n{extra}\n HostName 127.0.0.1\n Port {port or self.port}\n User {self.user}\n"
            f" IdentityFile {self.key}\n UserKnownHostsFile {self.known_hosts}\n"
        )

    def start(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        (self.folder / "sshd_config").write_text(self._settings)
        log = self.folder / "sshd.log"
        log.write_text("")
        command = [openssh("sshd"), "-D", "-f", self.folder / "sshd_config", "-E", log]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        while "Server listening" not in log.read_text():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.02)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@contextlib.contextmanager
def fleet(folder, count, environment="", settings=""):
    """Start `count` servers, each with its own lock, and yield a client config that names them `h1`, `h2`..."""
    with contextlib.ExitStack() as stack:
        aliases = []
        for name in (f"h{number}" for number in range(1, count + 1)):
            server = stack.enter_context(Sshd(folder / name, folder / name / "host", settings, environment))
            aliases.append(server.alias(name))
        (folder / "fleet_config").write_text("".join(aliases))
        yield folder / "fleet_config"
