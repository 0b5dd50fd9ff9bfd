import contextlib
import os
import signal

import pytest

from tests.support.experiments import Light, worker_pid
from tests.support.link import Link


@pytest.fixture(autouse=True)
def own_host(fresh_host_dir, isolated, monkeypatch):
    """Give the test its own host folder, and kill any worker that it leaves behind."""
    monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
    yield
    for pid in filter(None, map(worker_pid, range(1, 5))):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
def light(tmp_path):
    return Light(tmp_path)


@pytest.fixture
def link(sshd, tmp_path, monkeypatch):
    """Make `far` a host, behind a link that can fail."""
    with Link(sshd.port) as relay:
        with sshd.known_hosts.open("a") as known:
            known.write(sshd.known_line(relay.port))
        (tmp_path / "config").write_text(sshd.alias("far", port=relay.port))
        monkeypatch.setenv("LABCTL_SSH_CONFIG", str(tmp_path / "config"))
        yield relay
