"""Shared fixtures. Each test has its own history and host lock, and never sees the user's SSH config or agent."""

import os
import shutil
import signal
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

from labctl.hosts.host import Host
from labctl.hosts.login import Login
from tests.support.sshd import Sshd, openssh

# Hypothesis mixes in constants from whichever of labctl's modules have been imported so far. That would make even a
# seeded test's examples depend on the tests that ran before it, and Hypothesis has no setting to turn it off.
providers._get_local_constants = lambda: providers._local_constants


def pytest_configure():
    """Stop ignoring SIGINT and SIGHUP, as a process started with `&` or `nohup` does.

    Children would inherit the ignored signals, which the real worker's children never do.
    """
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def _host_dir():
    """Yield a path for LABCTL_HOST_DIR.

    It is outside pytest's own folder, which the servers' user can't enter when the tests run as root.
    """
    folder = Path(tempfile.mkdtemp(prefix="labctl-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    yield folder / "host"
    shutil.rmtree(folder, ignore_errors=True)


host_dir = pytest.fixture(_host_dir, scope="session", name="host_dir")
remote_dir = pytest.fixture(_host_dir, scope="session", name="remote_dir")
fresh_host_dir = pytest.fixture(_host_dir, name="fresh_host_dir")


@pytest.fixture(autouse=True)
def isolated(tmp_path, host_dir, monkeypatch):
    """Isolate a test's environment. Programs and data sets are slow to make, so tests share `host_dir`."""
    monkeypatch.setenv("LABCTL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LABCTL_HOST_DIR", str(host_dir))
    monkeypatch.setenv("LABCTL_TEST_LOCK", uuid.uuid4().hex)
    monkeypatch.setenv("LABCTL_SSH_CONFIG", "/dev/null")
    if not shutil.which("ssh"):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(openssh('ssh')).parent}")
    for name in ("SSH_AUTH_SOCK", "SSH_CONNECTION", "NO_COLOR", "FORCE_COLOR", "LABCTL_LINK_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared_sshd(tmp_path_factory, remote_dir):
    with Sshd(tmp_path_factory.mktemp("sshd"), remote_dir) as server:
        yield server


@pytest.fixture
def sshd(shared_sshd, isolated, monkeypatch):
    """Make `db1` a host that is reached through a real sshd."""
    monkeypatch.setenv("LABCTL_SSH_CONFIG", str(shared_sshd.config))
    return shared_sshd


@pytest.fixture
async def local():
    async with Host("local") as connected:
        yield connected


@pytest.fixture
async def remote(sshd):
    async with Host("db1", Login()) as connected:
        yield connected


@pytest.fixture(params=["local", "db1"])
async def host(request, sshd):
    """Run the test once on this machine and once through SSH."""
    async with Host(request.param, Login()) as connected:
        yield connected


@pytest.fixture(scope="session")
def corpus():
    """Return the folder of optional captures from other machines and programs. See docs/architecture.md."""
    folder = Path(os.environ.get("LABCTL_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the optional corpus of captures is absent; set LABCTL_TEST_DATA to its folder")
    return folder
