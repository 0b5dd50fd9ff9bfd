import asyncio
import os
import socket

import pytest

from labctl.hosts.host import Host
from labctl.hosts.lock import HostBusy, find_holder, host_lock, lock_holder
from labctl.hosts.login import Login
from tests.support.sshd import Sshd


async def test_lock_names_its_holder_and_is_freed(host):
    async with Host(host.name) as rival:
        async with host_lock(host, "ann@laptop (experiment 1)"):
            assert (await lock_holder(rival)).startswith("ann@laptop (experiment 1), in process ")
            with pytest.raises(HostBusy, match=r"in use by ann@laptop \(experiment 1\)"):
                async with host_lock(rival, "bob"):
                    pass
        assert await lock_holder(rival) is None
        async with host_lock(rival, "bob") as lock:
            assert lock.running


async def test_another_host_dir_does_not_escape_the_lock(local, fresh_host_dir, monkeypatch):
    async with host_lock(local, "ann"):
        monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
        async with Host("local") as rival:
            assert await rival.directory() == str(fresh_host_dir)
            assert (await find_holder(rival)).name == "ann"
            with pytest.raises(HostBusy, match="in use by ann"):
                async with host_lock(rival, "bob"):
                    pass


async def test_a_local_holder_excludes_a_login_over_ssh(local, tmp_path, fresh_host_dir, monkeypatch):
    monkeypatch.setenv("LABCTL_TEST_LOCK", str(fresh_host_dir))
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        async with Host("db1", Login(None, str(server.config))) as remote, host_lock(local, "ann"):
            assert (await find_holder(remote)).name == "ann"


async def test_the_socket_has_the_released_name_and_protocol(local, monkeypatch):
    """The suffix keeps this test off the machine's real lock, whose name is `labctl:` alone."""
    suffix = os.environ["LABCTL_TEST_LOCK"]
    monkeypatch.delenv("LABCTL_TEST_LOCK")
    async with host_lock(local, "ann", suffix):
        for name in (suffix, (os.environ["LABCTL_HOST_DIR"] + suffix)[-90:]):
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(f"\0labctl:{name}")
                assert await asyncio.to_thread(caller.recv, 100) == b"ann"
