"""Small PostgreSQL workloads, helpers for their processes, and a server that plays the user's own."""

import contextlib
import os
import re
import signal
from pathlib import Path

from labctl.hosts.shell import quote
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.programs import Package, find_programs
from labctl.servers.storage import temp_dir
from labctl.workloads.kinds import workload_class
from labctl.workloads.postgres.workload import FOLDERS
from tests.support.sshd import free_port
from tests.support.workloads import make_context

SMALL = {"shared_buffers": "48MB", "fsync": False}
PASSWORD = "se:cret\\ pass'word"


async def prepared(host, kind="pgbench", *, load_host=None, server=None, saved_state=None, folder=".", **params):
    """Return a prepared workload that is small and runs for a second, unless `params` say otherwise."""
    server = dict(server or {})
    if "address" not in server:
        server["settings"] = SMALL | server.get("settings", {})
    defaults = {"warmup": 0, "duration": 1}
    if "size" not in params:
        defaults["scale"] = 1
    if kind != "tpch":
        defaults["clients"] = 2
    workload_type = workload_class(kind)
    params = workload_type.params_type.model_validate(defaults | params, context={"folder": folder})
    workload = workload_type("case", params, await make_context(host, load_host, saved_state, **server))
    await workload.prepare()
    return workload


async def fetch_value(workload, query, database=None):
    """Start the workload's server, and return the first value of a query."""
    async with (
        workload.server.start_for_maintenance() as endpoint,
        endpoint.connect(database or workload.dataset.database) as connection,
    ):
        return await connection.fetchval(query)


def status_of(pid):
    """Return the fields of /proc/PID/status."""
    return dict(re.findall(r"(?m)^(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))


def children_of(pid, title=""):
    """Return the ids of a process's children whose command line contains `title`."""
    children = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if status_of(folder.name)["PPid"] == str(pid) and title in (folder / "cmdline").read_text():
                children.append(int(folder.name))
    return children


def signal_all(pids, number):
    """Send a signal to those of the processes that still exist."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill_server(pid):
    """Kill the postmaster, and leave its backends."""
    signal_all([pid], signal.SIGKILL)


def is_gone(pid):
    """Return True if a process has ended."""
    try:
        return status_of(pid)["State"].startswith("Z")
    except (OSError, KeyError):
        return True


@contextlib.asynccontextmanager
async def users_server(host):
    """Start a server with passwords. Yield a `[server]` for the ordinary user `ann`, and the owner's endpoint."""
    context = await make_context(host)
    programs = await find_programs(context, Package("postgresql", ("postgres", "initdb", "pgbench"), FOLDERS, "9.5"))
    async with temp_dir(host, context.facts) as folder:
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
