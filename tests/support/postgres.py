"""Small PostgreSQL workloads, helpers for their processes, and a server that plays the user's own."""

import contextlib
import os
import re
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from labctl.hosts.shell import quote
from labctl.servers.postgres.endpoint import Endpoint
from labctl.servers.programs import Package, find_programs
from labctl.servers.storage import temp_dir
from labctl.servers.user import with_user_name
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


def _self_signed():
    """Return a new TLS key and its certificate, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=localhost"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    key_text = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key_text.decode(), builder.sign(key, hashes.SHA256()).public_bytes(pem).decode()


@contextlib.asynccontextmanager
async def users_server(host, only_tls=False):
    """Start a server with passwords. Yield a `[server]` for the ordinary user `ann`, and the owner's endpoint."""
    context = await make_context(host)
    programs = await find_programs(context, Package("postgresql", ("postgres", "initdb", "pgbench"), FOLDERS, "9.5"))
    async with temp_dir(host, context.facts) as folder:
        data, port = f"{folder.path}/data", free_port()

        def script(program, *arguments):
            return "cd / && " + quote(*folder.as_owner, programs.path(program), "-D", data, *arguments)

        initdb = [programs.path("initdb"), "-D", data, "-N", "-U", "owner", "--auth-local=trust", "--auth-host=md5"]
        await host.run("cd / && " + quote(*with_user_name(context.facts, folder.path, initdb)))
        options = f"-p {port} -k {folder.path} -h 127.0.0.1 -c fsync=off -c shared_buffers=64MB"
        if only_tls:
            await folder.write("data/pg_hba.conf", "local all all trust\nhostssl all all all md5\n")
            key, certificate = _self_signed()
            await folder.write("data/server.key", key)
            await folder.write("data/server.crt", certificate)
            options += " -c ssl=on"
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
