"""`kv` cases for tests and benchmarks, and a Valkey that plays the user's own."""

import contextlib
import subprocess

from labctl.servers.programs import find_programs
from labctl.servers.valkey import VALKEY
from labctl.workloads.kv.generator.protocol import Target, connect_when_ready
from labctl.workloads.kv.params import KvParams
from labctl.workloads.kv.workload import KvWorkload
from tests.support.sshd import free_port
from tests.support.workloads import make_context

SMALL = {"rate": 500, "keys": 1000, "value_size": 100, "clients": 8, "warmup": 0, "duration": 1, "timeout": 60}


async def prepared(context, **keys):
    """Return a prepared workload that is small and runs for a second, unless `keys` say otherwise."""
    workload = KvWorkload("kv", KvParams(**SMALL | keys), context)
    await workload.prepare()
    return workload


async def valkey_programs(host):
    """Find or install Valkey's programs on a host."""
    return await find_programs(await make_context(host), VALKEY)


@contextlib.contextmanager
def users_valkey(programs, folder, *options, password=""):
    """Start a server on loopback, and yield its address, its process and a client."""
    port = free_port()
    settings = ["--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", "", "--requirepass", password]
    with subprocess.Popen([programs.path("valkey-server"), *settings, *options], stdout=subprocess.DEVNULL) as process:
        try:
            address = f"127.0.0.1:{port}"
            client = connect_when_ready(Target(address, "", password, 60), 60, lambda: None)
            with client.socket:
                yield address, process, client
        finally:
            process.kill()
