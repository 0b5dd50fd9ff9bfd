import dataclasses
import platform
import shutil
from pathlib import Path

import pytest

from labctl.errors import HostError
from labctl.servers.programs import Package, find_programs
from tests.support.postgres import prepared
from tests.support.workloads import StandInHooks, make_context


def make_tool(folder, version, names=("tool", "helper")):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(f"#!/bin/sh\necho 'tool (Tools) {version}'\n")
        (folder / name).chmod(0o755)


@pytest.fixture
def package(fresh_host_dir):
    for version in ("9.6", "12.1"):
        make_tool(fresh_host_dir / version, version)
    make_tool(fresh_host_dir / "13.0", "13.0", ["tool"])
    return Package("tools", ("tool", "helper"), (f"{fresh_host_dir}/*",))


async def test_the_newest_complete_set_is_chosen_unless_a_version_or_a_folder_is_named(host, package, fresh_host_dir):
    context = await make_context(host)
    make_tool(awkward_folder := fresh_host_dir.parent / "it's $a: *", "3.0")
    assert (await find_programs(context, package)).version == (12, 1)
    assert (await find_programs(context, package, version="9")).version == (9, 6)
    assert (await find_programs(context, package, folder=str(awkward_folder))).path(
        "helper"
    ) == f"{awkward_folder}/helper"


async def test_a_named_folder_with_missing_programs_or_the_wrong_version_is_refused(local, package, fresh_host_dir):
    context = await make_context(local)
    with pytest.raises(HostError, match="can't run tool, helper from"):
        await find_programs(context, package, folder=f"{fresh_host_dir}/13.0")
    with pytest.raises(HostError, match=r"holds tool \(Tools\) 9\.6, not 12"):
        await find_programs(context, package, folder=f"{fresh_host_dir}/9.6", version="12")


async def test_an_experiment_keeps_its_build(local, package, fresh_host_dir):
    context = await make_context(local)
    first = await find_programs(context, package)
    make_tool(fresh_host_dir / "14.0", "14.0")
    assert await find_programs(context, package) == first
    make_tool(fresh_host_dir / "12.1", "12.2")
    with pytest.raises(HostError, match=r"began with .*12\.1, but .* now holds .*12\.2"):
        await find_programs(context, package)


async def test_an_architecture_that_conda_forge_lacks_is_a_clear_error(local, package):
    context = await make_context(local)
    context = dataclasses.replace(context, facts=dataclasses.replace(context.facts, arch="s390x"))
    with pytest.raises(HostError, match="no tools for s390x; install tools on local yourself"):
        await find_programs(context, package, version="99")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="conda-forge has PostgreSQL 9.5 only for x86-64")
async def test_postgresql_9_5_is_uploaded_runs_and_is_reinstalled_on_resume(remote):
    options = {"server": {"version": "9.5"}, "saved_state": {}, "clients": 3, "transport": "tcp"}
    first = (await prepared(remote, **options)).programs
    if not first.pins:
        pytest.skip("this machine has a PostgreSQL 9.5 of its own")
    shutil.rmtree(Path(first.folder).parent)
    resumed = await prepared(remote, **options)
    assert resumed.programs == first
    result = await resumed.run(StandInHooks())
    assert result.identity["server"].startswith("PostgreSQL 9.5")
    assert result.metrics["latency_p50_us"].value > 0
