"""An existing PostgreSQL server that accepts only TLS."""

from tests.support.postgres import PASSWORD, fetch_value, prepared, users_server
from tests.support.workloads import StandInHooks


async def test_it_is_set_up_and_measured_over_ssh(local, remote, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    async with users_server(local, only_tls=True) as (server, _):
        del server["restart"]
        workload = await prepared(remote, server=server)
        assert await fetch_value(workload, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") is True
        assert (await workload.run(StandInHooks())).metrics["tps"].value > 0
