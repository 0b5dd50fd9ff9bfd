"""The worker's memory while it restores a large dump over SSH, against a small one. Takes about a minute."""

import time
from pathlib import Path

from benchmarks._lab import own_lab, peak_memory
from benchmarks.figures import Figure
from labctl.units import format_size
from tests.support.experiments import worker_pid
from tests.support.processes import labctl
from tests.support.sshd import fleet

RECIPE = """
rounds = 1
[server]
dump = "dump.sql"
settings = { shared_buffers = "128MB", fsync = false }
[[workloads]]
kind = "pgbench"
scripts = ["read.sql"]
mode = "read"
prewarm = false
warmup = 0
duration = 1
"""
SMALL_MB, LARGE_MB = 10, 1000


def measure() -> list[Figure]:
    with own_lab() as folder, fleet(folder, 1) as config:
        (folder / "dump.toml").write_text(RECIPE)
        (folder / "read.sql").write_text("SELECT * FROM rows LIMIT 1;")
        small, large = (_peak_bytes(folder, config, megabytes) for megabytes in (SMALL_MB, LARGE_MB))
    what = f"The worker's peak memory with a dump of {LARGE_MB:,} MB, over SSH"
    measured = f"{large / small:.2f} times ({format_size(large)})"
    baseline = f"a dump of {SMALL_MB} MB: {format_size(small)}"
    return [Figure(what, measured, baseline, "flat (at most 1.2 times)", large <= 1.2 * small)]


def _peak_bytes(folder: Path, config: Path, megabytes: int) -> int:
    """Run an experiment on a dump of this size, and return its worker's peak memory."""
    with (folder / "dump.sql").open("w") as dump:
        dump.write("CREATE UNLOGGED TABLE rows (text text);\nCOPY rows FROM stdin;\n")
        for _ in range(megabytes):
            dump.write(f"{'x' * 1023}\n" * 1024)
        dump.write("\\.\n")
    id = int(labctl("run", folder / "dump.toml", "-F", config, "-H", "h1", "--detach").stdout)
    pid, peak = worker_pid(id), 0
    while reading := peak_memory(pid):
        peak = reading
        time.sleep(0.1)
    if "script_read_tps" not in labctl("export", id).stdout:
        raise RuntimeError(f"the dump of {megabytes} MB was not restored and measured")
    return peak
