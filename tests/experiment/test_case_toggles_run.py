"""Server and workload toggles in real experiments."""

from labctl.history.store import History
from tests.support.processes import labctl

RECIPE = """
rounds = 1
server.settings.shared_buffers = "32MB"
[[workloads]]
kind = "pgbench"
scale = 1
clients = 1
warmup = 0
duration = 1
[[workloads]]
kind = "kv"
rate = "5%"
keys = 100
clients = 2
warmup = 0
duration = 1
[profiles.as-is]
[profiles.tuned]
server.settings.Work_Mem = "100000B"
server.settings."no_such.extension" = 1
server.valkey.settings.maxmemory = "64mb"
server.cpus = 0
workload.protocol = "prepared"
"""


def run(tmp_path, *arguments, **options):
    (tmp_path / "tuned.toml").write_text(RECIPE)
    return labctl("run", tmp_path / "tuned.toml", *arguments, **options)


def test_each_run_has_the_values_of_its_running_server(tmp_path):
    run(tmp_path)
    with History() as history:
        runs = {(run.kind, run.profile): run for run in history.runs(1)}
    before, after = runs["pgbench", "as-is"], runs["pgbench", "tuned"]
    names = ["server.settings.Work_Mem", "server.settings.no_such.extension", "workload.protocol"]
    assert [before.state.settings[name] for name in names] == ["4MB", "ignored", "simple"]
    assert [after.state.settings[name] for name in names] == ["98kB", "ignored", "prepared"]
    assert "-M prepared" in after.command
    assert any("ignored server.settings.no_such.extension" in warning for warning in after.warnings)
    assert not any("changed since" in warning for run in runs.values() for warning in run.warnings)

    before, after = runs["kv", "as-is"], runs["kv", "tuned"]
    assert [run.state.settings["server.valkey.settings.maxmemory"] for run in (before, after)] == ["0", str(64 << 20)]
    assert (after.state.settings["server.cpus"], "workload.protocol" in after.state.settings) == ("0", False)
    assert after.params["rate_per_s"] == before.params["rate_per_s"]


def test_a_setting_that_the_server_refuses_ends_the_experiment_before_any_run(tmp_path):
    result = run(tmp_path, "-p", "server.settings.wrok_mem=1MB", status=1)
    message = " ".join((result.stdout + result.stderr).split())
    assert 'unrecognized configuration parameter "wrok_mem"' in message
    with History() as history:
        assert history.runs(1) == []
