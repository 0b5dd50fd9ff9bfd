"""Small PostgreSQL workloads, and a server that stands for the user's own."""

import contextlib
import os
import re
import signal
from pathlib import Path

from labctl.hosts.shell import quote
from labctl.servers import process
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.programs import Package, find_programs
from labctl.workloads.kinds import workload_class
from labctl.workloads.postgres.workload import FOLDERS
from tests.support.bench import make_bench
from tests.support.sshd import free_port

SMALL = {"shared_buffers": "48MB", "fsync": False}
PASSWORD = "se:cret\\ pass'word"


async def prepared(host, kind="pgbench", *, load_host=None, server=None, kept=None, folder=".", **params):
    server = server or {}
    server = server if "address" in server else {**server, "settings": SMALL | server.get("settings", {})}
    bench = await make_bench(host, load_host, kept, **server)
    size = {} if "size" in params else {"scale": 1}
    params = {"warmup": 0, "duration": 1, **size, **({} if kind == "tpch" else {"clients": 2}), **params}
    kind = workload_class(kind)
    workload = kind("case", kind.params_type.model_validate(params, context={"folder": folder}), bench)
    await workload.prepare()
    return workload


async def ask(workload, query, database=None):
    async with (
        workload.server.start_for_maintenance() as endpoint,
        endpoint.connect(database or workload.dataset.database) as connection,
    ):
        return await connection.fetchval(query)


def status_of(pid):
    return dict(re.findall(r"(?m)^(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))


def children_of(pid, title=""):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if status_of(folder.name)["PPid"] == str(pid) and title in (folder / "cmdline").read_text():
                found.append(int(folder.name))
    return found


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_server(pid):
    signal_all([pid], signal.SIGKILL)


def is_gone(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (OSError, KeyError):
        return True


@contextlib.asynccontextmanager
async def users_server(host):
    """On TCP, with passwords. Gives a `[server]` for the ordinary user `ann`, and an endpoint for its owner."""
    bench = await make_bench(host)
    programs = await find_programs(bench, Package("postgresql", ("postgres", "initdb", "pgbench"), FOLDERS, "9.5"))
    async with process.temp_dir(host, bench.facts) as folder:
        data, port = f"{folder.path}/data", free_port()

        def script(program, *arguments):
            return "cd / && " + quote(*folder.as_owner, programs.path(program), "-D", data, *arguments)

        await host.run(script("initdb", "-N", "-U", "owner", "--auth-local=trust", "--auth-host=md5"))
        options = f"-p {port} -k {folder.path} -h 127.0.0.1 -c fsync=off -c shared_buffers=64MB"
        control = ("-w", "-m", "fast", "-l", f"{folder.path}/log", "-o", options)
        await host.run(script("pg_ctl", *control, "start"))
        try:
            socket = f"{folder.path}/.s.PGSQL.{port}"
            owner = Endpoint(socket, socket, socket, "owner", 60)
            async with owner.connect("postgres") as connection:
                await connection.execute(f"CREATE ROLE ann LOGIN CREATEDB PASSWORD $${PASSWORD}$$")
            yield (
                {"address": f"127.0.0.1:{port}", "user": "ann", "restart": script("pg_ctl", *control, "restart")},
                owner,
            )
        finally:
            await host.run(script("pg_ctl", "-w", "-m", "immediate", "stop"), check=False)
