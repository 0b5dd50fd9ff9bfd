import pytest

from labctl.experiment.worker.connection import HostConnection, reconnect_timeout
from labctl.hosts import retry
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from tests.support.sshd import Sshd


async def test_refused_login_is_not_retried_for_the_whole_reconnect_timeout(tmp_path, fresh_host_dir, monkeypatch):
    monkeypatch.setattr(retry, "REFUSAL_PAUSES_S", (0, 0, 0))
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        server.authorized_keys.write_text("")
        connection = HostConnection(Host("db1", Login(ssh_config=str(server.config))), "a test", progress=None)
        with pytest.raises(retry.ReconnectFailed, match="refused 4 times"):
            await connection.connect_and_lock(reconnect_timeout())
