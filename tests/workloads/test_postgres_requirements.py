"""What the PostgreSQL workloads check and work out before any host is changed."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from labctl.hosts.facts.read import CPU
from labctl.model.facts import Facts
from labctl.servers.spec import ServerSpec
from labctl.workloads.kinds import workload_class

GB = 1024**3
FACTS = Facts(cpus=8, memory_bytes=64 * GB, files={f"{CPU}/online": "0-7"})


def requirements(kind="pgbench", server=(), facts=FACTS, process_toggles=False, load_host=False, **params):
    kind = workload_class(kind)
    return kind.requirements(
        kind.params_type(**params),
        ServerSpec(**dict(server)),
        facts,
        process_toggles=process_toggles,
        load_host=load_host,
    )


@pytest.mark.parametrize(
    ("options", "dataset"),
    [
        ({}, "pgbench_273"),
        ({"size": "Buffers", "server": {"settings": {"shared_buffers": "300MB"}}}, "pgbench_10"),
        ({"server": {"settings": {"Shared_Buffers": 38400}}}, "pgbench_10"),
        ({"size": "memory"}, "pgbench_2184"),
        ({"size": "disk", "mode": "write"}, "pgbench_8738_changing"),
        ({"facts": Facts(memory_bytes=GB - 50_000_000)}, "pgbench_4"),
        ({"kind": "slob"}, "slob_8x512"),
        ({"kind": "tpch", "scale": 0.1}, "tpch_0_1"),
    ],
)
def test_sizes_follow_the_host(options, dataset):
    assert requirements(**options).dataset == f"postgresql default {dataset}"


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"server": {"address": "/run/postgresql"}, "process_toggles": True}, "process toggles need"),
        ({"server": {"address": "localhost:5432"}, "load_host": True}, "a load host can't reach"),
        ({"server": {"address": "db:5432"}, "transport": "socket"}, "doesn't fit server.address"),
        ({"load_host": True, "transport": "socket"}, "only by TCP"),
        ({"server": {"cpus": "6-9"}}, "not online"),
        ({"generator_cpus": 8}, "not online"),
        ({"clients": 2, "threads": 3}, "lower threads"),
        ({"server": {"settings": {"Listen_Addresses": "*"}}}, "is set by labctl"),
        ({"server": {"settings": {"hba-file": "/x"}}}, "is set by labctl"),
        ({"server": {"settings": {"port=1 x": 1}}}, "not the name"),
        ({"server": {"settings": {"shared_buffers": "lots"}}}, "not a size"),
        ({"server": {"settings": {"shared_buffers": "1TB"}}}, "only 64.0 GB"),
        ({"server": {"settings": {"shared_buffers": "40GB"}}, "size": "memory"}, "needs room"),
        ({"drop_caches": True, "facts": Facts(container="docker")}, "container"),
        ({"kind": "slob", "server": {"version": 9.5}}, "12 or later"),
    ],
)
def test_a_case_that_cannot_work_is_refused(options, refusal):
    (message,) = requirements(**options).refusals
    assert refusal in message


def test_a_missing_extra_is_refused(monkeypatch):
    monkeypatch.setattr("labctl.workloads.tpch.data.find_generator", lambda: None)
    assert "extra `tpch`" in requirements("tpch").refusals[0]


def test_only_dropping_the_cache_needs_consent():
    assert requirements(mode="rw").host_wide is None
    assert "page cache" in requirements(drop_caches=True).host_wide


@pytest.mark.parametrize(
    ("kind", "params", "message"),
    [
        ("pgbench", {"size": "disk", "scale": 3}, "keep one"),
        ("pgbench", {"clients": 0}, "whole number from 1"),
        ("pgbench", {"clients": True}, "whole number from 1"),
        ("pgbench", {"rate": "150%"}, "share of the peak"),
        ("pgbench", {"rate": float("nan")}, "share of the peak"),
        ("pgbench", {"scripts": ["absent.sql"]}, "can't be read"),
        ("pgbench", {"generator_cpus": "3-1"}, "not a list of CPUs"),
        ("tpch", {"queries": [23]}, "22"),
        ("tpch", {"query_dir": "absent"}, "not a folder"),
    ],
)
def test_bad_parameters_are_refused(kind, params, message):
    with pytest.raises(ValidationError, match=message):
        workload_class(kind).params_type(**params)


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"data_dir": "data"}, "absolute"),
        ({"version": "16; x"}, "not a version"),
        ({"address": "db1"}, "not an address"),
        ({"address": "db1:5432", "cpus": "0"}, "labctl's own server"),
        ({"restart": "true"}, "an existing server"),
    ],
)
def test_bad_server_keys_are_refused(server, message):
    with pytest.raises(ValidationError, match=message):
        ServerSpec(**server)


@pytest.mark.parametrize(
    ("kind", "params"), [("pgbench", {"scripts": ["a.sql@3"], "setup": "a.sql"}), ("tpch", {"query_dir": "."})]
)
def test_stored_parameters_need_no_files(kind, params, tmp_path):
    (tmp_path / "a.sql").write_text("SELECT 1")
    model = workload_class(kind).params_type
    read = model.model_validate(params, context={"folder": tmp_path})
    (tmp_path / "a.sql").unlink()
    assert "SELECT 1" in read.model_dump_json()
    assert model.model_validate(read.model_dump(mode="json")) == read


def test_reading_a_recipe_imports_no_slow_library():
    code = "import sys; from labctl.workloads.kinds import *; [*map(workload_class, KINDS)]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncpg", "rattler", "duckdb", "asyncssh"} & set(modules)
