"""Write the golden files with a released labctl: `python -m tests.golden.record PATH_OF_LABCTL`."""

import csv
import json
import os
import signal
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

from tests.golden import observe
from tests.golden.observe import EXPECTED, FORMAT_1, INPUTS, Labctl
from tests.support.processes import processes_with


def write(name, content):
    with (EXPECTED / name).open("w", newline="") as file:
        if name.endswith(".json"):
            print(json.dumps(content, indent=1), file=file)
        elif name.endswith(".csv"):
            csv.writer(file, lineterminator="\n").writerows(content)
        else:
            print(*content, sep="\n", file=file)


def interrupt(labctl, recipe, run):
    """Start an experiment, and kill its worker as soon as it begins the run with this number."""
    experiment = int(labctl.run("run", recipe, "--seed", 7, "--detach"))
    (worker,) = processes_with(f"worker\0{experiment}\0", f"LABCTL_HOME={labctl.home}\0")
    while labctl.rows("SELECT count(*) FROM runs WHERE experiment = ?", experiment)[0][0] < run:
        time.sleep(0.001)
    os.kill(worker, signal.SIGKILL)
    while processes_with(f"LABCTL_HOME={labctl.home}\0"):
        time.sleep(0.1)


def interrupted_history(labctl, host_dir):
    """Return a dump of two interrupted experiments, with the emulated guest's facts in place of this machine's."""
    interrupt(labctl, "command.toml", run=5)
    interrupt(labctl, "servers.toml", run=4)
    guest = sqlite3.connect(f"file:{FORMAT_1}?immutable=1", uri=True)
    (facts,) = guest.execute(
        "SELECT json_set(facts, '$.files', json('{}'), '$.flags', json('[]')) FROM hosts"
    ).fetchone()
    (state,) = guest.execute("SELECT state FROM states WHERE json_extract(state, '$.toggles') = '{}'").fetchone()
    device = labctl.stored_json("SELECT plan FROM hosts WHERE experiment = 2")["storage"]["device"]
    owner = labctl.host_value(1, "owner").split()[0]
    with labctl.database() as db:
        db.execute("UPDATE hosts SET facts = ?", [facts])
        db.execute("UPDATE host_values SET value = ? WHERE name = 'facts'", [facts])
        db.execute("UPDATE states SET state = ?", [state])
        db.executescript("DELETE FROM log; DELETE FROM outputs; DELETE FROM cores; UPDATE runs SET command = ''")
        dump = "\n".join(db.iterdump()) + "\n"
    return dump.replace(host_dir, "/home/lab/.labctl").replace(device, "/dev/vda1").replace(owner, "lab@controller")


def main(program):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o755)
        host_dir = f"{folder}/host"
        os.environ |= {"LABCTL_HOST_DIR": host_dir, "LABCTL_SSH_CONFIG": "/dev/null"}
        for gather in (observe.sysroot_outputs, observe.history_outputs, observe.interface, observe.new_runs):
            for name, content in gather(Labctl([program], f"{folder}/{gather.__name__}")).items():
                write(name, content)
        dump = interrupted_history(Labctl([program], f"{folder}/interrupted"), host_dir)
        (INPUTS / "interrupted.sql").write_text(dump)


if __name__ == "__main__":
    main(sys.argv[1])
