"""pgbench on the user's own data: a dump, a database read in place, and a copy of a template."""

import gzip
import os
import subprocess

import pytest

from labctl.errors import HostError, InputError, RunFailed
from labctl.hosts.script_files import perl_command
from labctl.recipe.loading import load_recipe
from labctl.servers.dump_file import inspect_dump
from labctl.servers.postgres.endpoint import host_and_port
from labctl.servers.postgres.restore import restore_dump
from labctl.servers.programs import Package, find_programs
from labctl.units import format_size
from labctl.workloads.pgbench.read_only import first_write, turns_read_only_off
from labctl.workloads.postgres.workload import FOLDERS
from tests.support.postgres import PASSWORD, fetch_value, prepared, users_server
from tests.support.processes import labctl
from tests.support.workloads import StandInHooks, make_context

DATABASE = "my=shop's"
AWKWARD_TEXT = "one;\nGRANT ALL ON x TO y;\n\\connect other\n"
SCHEMA = f"""
CREATE SCHEMA shop AUTHORIZATION ann;
CREATE TABLE shop.items (id int PRIMARY KEY, stock int, note text);
INSERT INTO shop.items SELECT id, 0, $${AWKWARD_TEXT}$$ FROM generate_series(1, 100) id;
ALTER TABLE shop.items OWNER TO ann;
CREATE ROLE "Shop Reader";
GRANT SELECT ON shop.items TO "Shop Reader";
ALTER DEFAULT PRIVILEGES FOR ROLE ann GRANT SELECT ON TABLES TO "Shop Reader";
CREATE POLICY visible ON shop.items FOR SELECT TO "Shop Reader", ann USING (true);
CREATE FUNCTION shop.note() RETURNS text LANGUAGE sql AS $f$ SELECT $${AWKWARD_TEXT}$$::text $f$;
CREATE FUNCTION shop.restock() RETURNS void LANGUAGE sql AS 'UPDATE shop.items SET stock = 9';
ALTER DATABASE "{DATABASE}" SET search_path = shop, public;
"""
SCRIPTS = {
    "lookup.sql": "\\set id random(1, 100)\nSELECT stock FROM items WHERE id = :id;",
    "Slow Report.sql": "SELECT pg_sleep(0.02);",
    "sell.sql": "UPDATE items SET stock = stock + 1 WHERE id = :client_id + 1;",
    "hidden.sql": "SELECT restock();",
}
DUMP_OPTIONS = {
    "plain": ["--create", "--clean"],
    "gzip": ["-Z1", "--inserts", "--clean", "--use-set-session-authorization"],
    "custom": ["-Fc"],
    "tar": ["-Ft"],
    "directory": ["-Fd"],
}
PLAIN_DUMP = b"--\n-- PostgreSQL database dump\n--\nCREATE TABLE t (a int);\n-- PostgreSQL database dump complete\n"


@pytest.fixture
def folder(tmp_path):
    for name, text in SCRIPTS.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.fixture
async def shop(local, monkeypatch):
    """Yield the `[server]` table and the superuser's endpoint of a server that has the user's database."""
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    async with users_server(local) as (server, owner):
        async with owner.connect("postgres") as connection:
            await connection.execute(f'CREATE DATABASE "{DATABASE}" OWNER ann')
        async with owner.connect(DATABASE) as connection:
            await connection.execute(SCHEMA)
        yield {"address": server["address"], "user": "ann"}, owner


async def value(endpoint, query, database=DATABASE):
    async with endpoint.connect(database) as connection:
        return await connection.fetchval(query)


async def test_every_format_of_dump_restores_and_is_reset_between_runs(local, remote, shop, folder):
    _, owner = shop
    programs = await find_programs(await make_context(local), Package("postgresql", ("pg_dump",), FOLDERS))
    socket_folder, port = host_and_port(owner.address)
    environment = {"PGHOST": socket_folder, "PGPORT": str(port), "PGUSER": "owner", "PGDATABASE": DATABASE}
    for name, options in DUMP_OPTIONS.items():
        subprocess.run([programs.path("pg_dump"), *options, "-f", folder / name], env=environment, check=True)

    def restored():
        return prepared(remote, server={"dump": str(folder / "directory")}, folder=folder, scripts=["sell.sql"])

    workload = await restored()
    dump_size = format_size(sum(file.stat().st_size for file in (folder / "directory").iterdir()))
    assert any(line.startswith(f"loading directory ({dump_size})") for line in workload.context.report_progress)
    assert (await restored()).context.report_progress == []
    contents = "SELECT (count(*), min(note), shop.note(), sum(stock), (SELECT count(*) FROM pg_policy)) FROM shop.items"
    (folder / "cut").write_bytes((folder / "custom").read_bytes()[:-2500])
    async with workload.server.start_for_maintenance() as endpoint:

        async def restore(name):
            await value(endpoint, f"CREATE DATABASE from_{name}", "postgres")
            dump, shares = inspect_dump(folder / name), []
            options = {"timeout_s": 120, "progress": shares.append}
            await restore_dump(workload.context, dump, workload.programs, endpoint, f"from_{name}", **options)
            assert shares[-1] == 1

        for name in DUMP_OPTIONS:
            await restore(name)
            assert await value(endpoint, contents, f"from_{name}") == (100, AWKWARD_TEXT, AWKWARD_TEXT, 0, 1), name
        with pytest.raises(RunFailed, match=r"cut does not restore: pg_restore: .*cut short"):
            await restore("cut")
        await value(endpoint, "DELETE FROM items", workload.dataset.database)

    (folder / "directory").rename(folder / "moved")  # a reset does not need the dump
    assert (await workload.run(StandInHooks())).metrics["script_sell_tps"].value > 0
    assert await fetch_value(workload, "SELECT count(*) = 100 AND sum(stock) > 0 FROM items")


async def test_a_database_is_only_read_and_a_template_is_copied(local, shop, folder):
    server, owner = shop
    in_place = server | {"database": DATABASE}
    workload = await prepared(
        local, server=in_place, folder=folder, scripts=["lookup.sql@3", "Slow Report.sql"], mode="read"
    )
    metrics = {name: metric.value for name, metric in (await workload.run(StandInHooks())).metrics.items()}
    assert metrics["script_lookup_tps"] + metrics["script_slow_report_tps"] == pytest.approx(metrics["tps"])
    assert metrics["script_slow_report_latency_p99_us"] >= metrics["script_slow_report_latency_mean_us"] >= 20_000

    workload = await prepared(local, server=in_place, folder=folder, scripts=["hidden.sql"])
    with pytest.raises(RunFailed, match=r"read-only transaction.*server\.template"):
        await workload.run(StandInHooks())
    databases = "SELECT count(*) FROM pg_database WHERE NOT datistemplate"
    assert await value(owner, databases) == 2

    for key in ("database", "template"):
        with pytest.raises(HostError, match=rf"server\.{key}"):
            await prepared(local, server=server | {key: "shoq"}, folder=folder, scripts=["lookup.sql"])

    template = server | {"template": DATABASE}
    workload = await prepared(local, server=template, folder=folder, scripts=["sell.sql"])
    await workload.run(StandInHooks())
    assert await fetch_value(workload, "SELECT sum(stock) FROM items") > 0
    await value(owner, "DELETE FROM items WHERE id > 50")
    workload = await prepared(local, server=template, folder=folder, scripts=["sell.sql"])
    assert await fetch_value(workload, "SELECT count(*) FROM items") == 50


async def test_clean_drops_the_copy_and_leaves_the_users_database(local, shop, folder, fresh_host_dir, monkeypatch):
    server, owner = shop
    monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
    local._directory = None
    await prepared(local, server=server | {"template": DATABASE}, folder=folder, scripts=["sell.sql"])
    databases = "SELECT count(*) FROM pg_database WHERE NOT datistemplate"
    assert await value(owner, databases) == 4
    labctl("clean", "local", "--yes")
    assert await value(owner, databases) == 2
    assert await value(owner, "SELECT (count(*), sum(stock)) FROM items") == (100, 0)


@pytest.mark.parametrize(
    ("server", "workload", "message"),
    [
        ('dump = "missing"', 'scripts = ["lookup.sql"]', "server.dump.*can't be read"),
        ('dump = "plain.sql"', "", "needs your own queries"),
        ('dump = "plain.sql"', 'scripts = ["lookup.sql"]\nsize = "disk"', "remove size"),
        ('dump = "plain.sql"', 'scripts = ["lookup.sql"]\n[[workloads]]\nkind = "slob"', "only a pgbench workload"),
        ('dump = "plain.sql"\naddress = "/run"', "", "dump is for labctl's own server"),
        ('database = "shop"', "", "name that with address"),
        ('address = "/run"\ndatabase = "a"\ntemplate = "b"', "", "keep one"),
        ('address = "/run"\ndatabase = "a"', 'scripts = ["sell.sql"]', "the script sell has UPDATE"),
        ('address = "/run"\ndatabase = "a"', 'scripts = ["off.sql"]', "read-only off.*a role that can't write"),
        ('address = "/run"\ndatabase = "a"', 'scripts = ["lookup.sql"]\nmode = "write"', "mode would change it"),
        ('address = "/run"\ndatabase = "a"', 'scripts = ["lookup.sql"]\nsetup = "sell.sql"', "setup would change"),
        (
            'address = "/run"\ndatabase = "a"',
            'scripts = ["lookup.sql"]\n[profiles.a]\n[profiles.b]\nworkload.reset = "vacuum"',
            "reset would change it",
        ),
    ],
)
def test_bad_recipes(folder, server, workload, message):
    (folder / "plain.sql").write_bytes(PLAIN_DUMP)
    (folder / "off.sql").write_text("BEGIN READ WRITE; SELECT 1; END;")
    (folder / "own.toml").write_text(f'[server]\n{server}\n[[workloads]]\nkind = "pgbench"\n{workload}\n')
    with pytest.raises(InputError, match=message):
        load_recipe(str(folder / "own.toml"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (PLAIN_DUMP[:-20], "cut short"),
        (PLAIN_DUMP.decode().encode("utf-16"), "UTF-16"),
        (b"PK\3\4\0\0", "none of pg_dump's formats"),
        (gzip.compress(b"--\n-- PostgreSQL database cluster dump\n", mtime=0), "pg_dumpall"),
        (gzip.compress(PLAIN_DUMP, mtime=0)[:30], "can't be read"),
    ],
)
def test_bad_dumps(tmp_path, content, message):
    (tmp_path / "dump").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        inspect_dump(tmp_path / "dump")


def test_a_changed_dump_is_another_data_set(tmp_path):
    (path := tmp_path / "dump").write_bytes(PLAIN_DUMP)
    first = inspect_dump(path).fingerprint
    assert inspect_dump(path).fingerprint == first
    os.utime(path, (1, 1))
    assert inspect_dump(path).fingerprint != first


def filtered(dump):
    command = perl_command("labctl.servers.postgres", "filter_dump.pl", "target")
    return subprocess.run(command, input=dump, capture_output=True)


def test_a_plain_dump_saved_on_windows_restores_the_same():
    dump = PLAIN_DUMP.replace(b"int);\n", b"int);\nCOPY t (a) FROM stdin;\n1\n\\.\n")
    expected = b"CREATE TABLE t (a int);\nCOPY t (a) FROM stdin;\n1\n\\.\n"
    assert filtered(dump).stdout == filtered(b"\xef\xbb\xbf" + dump.replace(b"\n", b"\r\n")).stdout == expected


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        (PLAIN_DUMP[:-20], b"cut short"),
        (b"COPY t FROM stdin;\n1\n", b"cut short"),
        (b"\\i more.sql\n", b"psql command"),
    ],
)
def test_the_filter_stops_at_a_bad_dump(dump, message):
    result = filtered(dump)
    assert result.returncode and message in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "begin isolation level serializable, read /* really */ write;",
        "SET SESSION CHARACTERISTICS AS TRANSACTION\nREAD WRITE;",
        "SET default_transaction_read_only = off;",
        'set local "transaction_read_only" to false;',
        "RESET transaction_read_only;",
        "SELECT set_config( 'default_transaction_read_only', 'off', false);",
        "SELECT set_config(:name, 'off', false);",
        "SELECT '--'; SET TRANSACTION READ WRITE;",
    ],
)
def test_scripts_that_switch_read_only_off(script):
    assert turns_read_only_off(script)


@pytest.mark.parametrize(
    "script",
    [
        "-- never BEGIN READ WRITE; DELETE nothing\nBEGIN READ ONLY; SELECT 1; END;",
        "BEGIN; SELECT * FROM grants WHERE mode = 'read write' OR note = 'a; drop b'; END;",
        "SET default_transaction_read_only = on; SHOW transaction_read_only;",
        "SELECT set_config( 'app.tenant', '7', true);",
        "\\set id random(1, 9)\nEXPLAIN\nANALYZE SELECT updated FROM t;",
    ],
)
def test_scripts_that_only_read(script):
    assert (turns_read_only_off(script), first_write(script)) == (None, None)
