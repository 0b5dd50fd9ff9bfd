"""What a stalled link leaves on a host: nothing, once the link's time-out has passed."""

import asyncio
import contextlib
import os
import tarfile

import pytest

from labctl.errors import Unreachable
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from labctl.hosts.sampler import sample_cores
from labctl.hosts.script_files import shell_script
from tests.support.link import Link
from tests.support.processes import processes_with, wait_until
from tests.support.sshd import Sshd


class StallingLink(Link):
    """Stalls by itself after some megabytes."""

    counting = False
    remaining_reads = 100

    def _forward(self, end):
        self.remaining_reads -= self.counting
        if self.remaining_reads:
            super()._forward(end)
        else:
            self.counting = False
            self._stalled += self._peers
            self._peers = {}


@pytest.mark.parametrize("upload", ["archive", "file"])
async def test_a_stalled_upload_and_the_sampler_end_and_leave_no_file(tmp_path, fresh_host_dir, monkeypatch, upload):
    monkeypatch.setenv("LABCTL_LINK_TIMEOUT", "2s")
    (tmp_path / "data").write_bytes(os.urandom(20 << 20))
    with tarfile.open(tmp_path / "archive", "w") as archive:
        archive.add(tmp_path / "data", "data")
    fresh_host_dir.mkdir()
    if upload == "archive":
        script = shell_script(
            "labctl.servers", "unpack_programs.sh", fresh_host_dir / "part", fresh_host_dir / "a", "data"
        )
    else:
        script = shell_script("labctl.workloads.kv", "write_file.sh", fresh_host_dir / "a")

    def remote_processes():
        return processes_with(f"LABCTL_HOST_DIR={fresh_host_dir}\0", "SSH_CONNECTION=")

    with Sshd(tmp_path / "sshd", fresh_host_dir) as server, StallingLink(server.port) as link:
        server.known_hosts.write_text(server.known_line(link.port))
        server.config.write_text(server.alias("db1", port=link.port))
        async with (
            Host("db1", Login(None, str(server.config))) as host,
            contextlib.aclosing(sample_cores(host)) as samples,
        ):
            await anext(samples)
            assert remote_processes()
            link.counting = True
            with pytest.raises(Unreachable):
                await host.run(script, stdin=tmp_path / "archive")
        await asyncio.to_thread(wait_until, lambda: not remote_processes())
        assert list(fresh_host_dir.iterdir()) == []


async def test_the_sampler_outlasts_an_interval_longer_than_the_links_timeout(local, monkeypatch):
    monkeypatch.setenv("LABCTL_LINK_TIMEOUT", "2s")
    async with contextlib.aclosing(sample_cores(local, lambda: 2.5)) as samples:
        first, second = await anext(samples), await anext(samples)
    assert second.time > first.time
