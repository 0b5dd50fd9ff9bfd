"""The key under which a measured peak is saved, so that cases can share it and `resume` can find it."""

import hashlib
from typing import Any

from pydantic import TypeAdapter

from labctl.servers.spec import ServerSpec
from labctl.workloads.kv.params import KvParams


def peak_key(params: KvParams, server: ServerSpec) -> str:
    """Return the key in `saved_state` of the peak for these parameters.

    It leaves out what does not change the peak: `rate`, `slo`, `steps`, `arrivals`, `warmup`, `duration` and
    `timeout`. Cases that differ only in those share one peak, so that 50% is exactly twice 25%.

    The history stores the key, so the names below, their order and their JSON must stay as they are. Add a new
    parameter only when it differs from its default. Then experiments that began without it keep their peak.
    """
    load = {
        "read_percent": params.read_percent,
        "keys": params.keys,
        "value_size": params.value_size,
        "clients": params.clients,
        "processes": params.processes,
        "transport": params.transport,
        "generator_cpus": params.generator_cpus,
        "python": params.python,
    }
    server_keys = {
        "programs": server.programs,
        "version": server.version,
        "data_dir": server.data_dir,
        "cpus": server.cpus,
        "settings": server.settings,
        "listen": server.listen,
        "port": server.port,
        "address": server.address,
        "user": server.user,
        "restart": server.restart,
    }
    # Not json.dumps, which spells some floats differently.
    to_json = TypeAdapter(dict[str, Any]).dump_json
    return "kv peak " + hashlib.sha256(to_json(load) + to_json(server_keys)).hexdigest()[:12]
