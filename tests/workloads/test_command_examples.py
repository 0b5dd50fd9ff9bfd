"""The example recipes for Oracle and Aerospike, with stand-ins for their programs."""

import os
from pathlib import Path

import pytest

from labctl.errors import RunFailed
from tests.support.workloads import StandInHooks
from tests.workloads.test_command import run, shipped

# What asbench 2.2.9-rc2 printed, after its settings, against Aerospike Community 8.0.0.15.
ASBENCH = (Path(__file__).parent / "data" / "asbench-2.2.9.txt").read_text()

RUNIT = """
. ./slob.conf
echo "SYSDBA_PASSWD: $SYSDBA_PASSWD"; echo "sqlplus system/$SYSDBA_PASSWD" >&2
[ "$RUN_TIME" != "$FAIL_AT" ] || exit 1
[ "$DATABASE_STATISTICS_TYPE" = awr ] || exit 0
printf '%s\\n' 'Load Profile' ' Logical read (blocks):  874,326.7  1.5' 'Physical read (blocks):  0.3  4.0' >awr.txt
"""
SLOB_CONF = "SYSDBA_PASSWD=change_on_install\nDATABASE_STATISTICS_TYPE=statspack"


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


async def run_slob(local, kit, hooks, fail_at=""):
    program(kit / "bin" / "sqlplus", "cat >/dev/null")
    program(kit / "runit.sh", RUNIT)
    (kit / "slob.conf").write_text(SLOB_CONF)
    env = {"SLOB": str(kit), "ORACLE_HOME": str(kit), "FAIL_AT": fail_at}
    return await run(local, hooks, **shipped("oracle-slob") | {"clients": 1, "env": env})


async def test_slob_works_on_a_stock_kit_and_its_password_stays_on_the_host(local, tmp_path):
    hooks = StandInHooks()
    measurement = await run_slob(local, tmp_path, hooks)
    assert measurement.metrics["logical_reads_per_s"].value == 874326.7
    assert "change_on_install" not in hooks.output
    assert (tmp_path / "slob.conf").read_text() == SLOB_CONF
    for log in (tmp_path / "labctl-warmup.log", tmp_path / "labctl-run.log"):
        assert "change_on_install" in log.read_text()
        assert log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("fail_at", "log"), [(60, "labctl-warmup.log"), (300, "labctl-run.log")])
async def test_a_failure_of_slob_names_its_log_and_not_the_password(local, tmp_path, fail_at, log):
    hooks = StandInHooks()
    with pytest.raises(RunFailed, match=log) as failure:
        await run_slob(local, tmp_path, hooks, fail_at)
    assert "change_on_install" not in f"{failure.value} {hooks.output}"


async def run_asbench(local, folder, output):
    (folder / "output").write_text(output)
    program(folder / "asbench", f"cat {folder}/output")
    keys = shipped("aerospike-asbench") | {"server_pid": ""}
    keys["env"]["PATH"] = f"{folder}:{os.environ['PATH']}"
    return await run(local, **keys)


async def test_the_asbench_patterns_read_its_real_output(local, tmp_path):
    measurement = await run_asbench(local, tmp_path, ASBENCH)
    assert {name: metric.value for name, metric in measurement.metrics.items()} == {
        "read_p50_us": 119,
        "read_p95_us": 1385,
        "read_p99_us": 3235,
        "write_p50_us": 132,
        "ops_per_s": (507 + 497 + 503) / 3,
        "errors": 0,
        "timeouts": 0,
    }
    assert measurement.operations_per_s == (507 + 497 + 503) / 3


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ("miss=0) timeouts=5000 errors=0", "5000 timeouts, 0 errors"),
        ("miss=0) timeouts=0 errors=7", "0 timeouts, 7 errors"),
        ("miss=3) timeouts=0 errors=0", "3 misses"),
    ],
)
async def test_asbench_requests_that_got_no_record_fail_the_run(local, tmp_path, counts, message):
    output = ASBENCH.replace("hit=497 miss=0) timeouts=0 errors=0", f"hit=497 {counts}")
    with pytest.raises(RunFailed, match=message):
        await run_asbench(local, tmp_path, output)
