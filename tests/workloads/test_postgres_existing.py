"""The PostgreSQL workloads against the user's own server."""

import asyncio

import pytest

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.servers.postgres.passwords import password_file, pgpass_password
from tests.support.postgres import PASSWORD, is_gone, prepared, users_server
from tests.support.processes import labctl
from tests.support.sshd import free_port
from tests.support.workloads import StandInHooks


async def value(endpoint, query, database="postgres"):
    async with endpoint.connect(database) as connection:
        return await connection.fetchval(query)


async def test_the_server_is_restarted_and_measured_as_an_ordinary_user_through_ssh(
    local, remote, tmp_path, monkeypatch
):
    commands = []
    remote.log = commands.append
    async with users_server(local) as (server, owner):
        port = server["address"].partition(":")[2]
        (tmp_path / "pgpass").write_text(
            "localhost:*:*:*:other\n" + password_file(PASSWORD).replace("*:*", f"db1:{port}", 1)
        )
        monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
        started = await value(owner, "SELECT pg_postmaster_start_time()")
        workload = await prepared(remote, mode="write", server=server)
        result = await workload.run(hooks := StandInHooks())

        assert result.metrics["tps"].value > 0
        assert any("no checkpoint" in warning for warning in result.warnings)
        assert not is_gone(hooks.server_pid)
        assert await value(owner, "SELECT pg_postmaster_start_time()") > started
        names = await value(
            owner, "SELECT array_agg(datname::text ORDER BY 1) FROM pg_database WHERE NOT datistemplate"
        )
        assert sorted(names) == ["labctl_pgbench_1_changing", "postgres"]
        assert await value(owner, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0
        assert "cret" not in repr((commands, hooks.command, hooks.output, result, workload.context.saved_state))


async def test_a_wrong_password_and_a_database_of_the_users_are_refused(local, monkeypatch):
    async with users_server(local) as (server, owner):
        monkeypatch.setenv("PGPASSWORD", "wrong")
        with pytest.raises(HostError, match=r"password authentication failed.*check server\.user, PGPASSWORD"):
            await prepared(local, server=server)

        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        await value(owner, "CREATE DATABASE labctl_pgbench_1 OWNER ann")
        await value(owner, "CREATE TABLE mine AS SELECT 7 AS number", "labctl_pgbench_1")
        with pytest.raises(HostError, match="labctl did not make"):
            await prepared(local, server=server)
        assert await value(owner, "SELECT number FROM mine", "labctl_pgbench_1") == 7


async def test_clean_drops_labctls_databases_and_no_other(local, fresh_host_dir, monkeypatch):
    async def clean(*flags, status=0):
        return await asyncio.to_thread(labctl, "clean", "local", *flags, status=status)

    async def databases():
        return await value(owner, "SELECT array_agg(datname::text ORDER BY datname) FROM pg_database")

    async with users_server(local) as (server, owner):
        await value(owner, "CREATE DATABASE labctl_mine OWNER ann")
        before = await databases()
        monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        async with Host("local") as host:
            await prepared(host, server=server)
        listing = (await clean("--dry-run")).stdout
        assert f"MB  the database labctl_pgbench_1 at {server['address']}\n" in listing
        assert "labctl_mine" not in listing

        monkeypatch.setenv("PGPASSWORD", "wrong")
        assert "databases may remain: can't connect" in (await clean("--yes", status=1)).stderr
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        async with owner.connect("labctl_pgbench_1"):
            assert "being accessed by other users" in (await clean("--yes", status=1)).stderr
        assert "removed" in (await clean("--yes")).stdout
        assert await databases() == before
        assert not fresh_host_dir.exists()


async def test_a_server_that_is_not_running_is_reported(host):
    with pytest.raises(HostError, match=r"can't connect to 127\.0\.0\.1.*check that it runs"):
        await prepared(host, server={"address": f"127.0.0.1:{free_port()}"})


def test_the_password_file_is_read_as_libpq_reads_it():
    file = "#db:5432:*:ann:comment\ndb:5433:*:ann:port\nbroken\ndb:5432:*:ann:a\\:b\\\\\n*:*:*:*:last"
    assert pgpass_password(file, ["db"], 5432, "any", "ann") == "a:b\\"
    assert pgpass_password(file, ["db"], 5432, "any", "bob") == "last"
    assert pgpass_password("db:5432:one:ann:x", ["db"], 5432, "two", "ann") is None
