import os
from pathlib import Path

import pytest

from labctl.errors import HostError, RunFailed
from labctl.servers import process
from tests.support.bench import make_bench


async def test_no_server_is_root_or_in_its_groups(host):
    bench = await make_bench(host)
    user, *groups = (await host.output(process.server_command(bench, ["sh", "-c", "id -u; id -G"], None))).split()
    assert "0" not in [user, *groups * (bench.facts.uid == 0)]


@pytest.mark.parametrize("name", ["short", "long" * 30, "a,b"])
async def test_a_scratch_folder_is_private_fit_for_sockets_and_goes(local, fresh_host_dir, monkeypatch, name):
    monkeypatch.setenv("LABCTL_HOST_DIR", f"{fresh_host_dir}/{name}")
    async with process.temp_dir(local, (await make_bench(local)).facts) as folder:
        file = Path(await folder.write("secret", "text"))
        assert (file.read_text(), file.stat().st_mode & 0o77, file.parent.stat().st_mode & 0o77) == ("text", 0, 0)
        assert len(folder.path) <= 80
        assert "," not in folder.path
    assert not file.parent.exists()


async def test_a_scratch_folder_that_can_not_be_made(local, monkeypatch):
    monkeypatch.setenv("LABCTL_HOST_DIR", "/dev/null/x")
    with pytest.raises(HostError, match=r"mkdir.*LABCTL_HOST_DIR"):
        async with process.temp_dir(local, (await make_bench(local)).facts):
            pass


async def test_data_elsewhere_is_in_a_folder_of_labctls_that_clean_can_find(host, fresh_host_dir):
    (chosen := fresh_host_dir / "it's $here").mkdir(parents=True)
    bench = await make_bench(host, data_dir=str(chosen))
    path = Path(await process.data_folder(bench, "set"))
    assert await process.data_folder(bench, "set") == str(path)
    assert (path.parent.parent, path.parent.name[:7], path.stat().st_mode & 0o777) == (chosen, "labctl-", 0o700)
    assert path.parent in [it.resolve() for it in Path(await host.directory(), "elsewhere").iterdir()]

    path.rmdir()
    path.parent.rmdir()
    path.parent.symlink_to(fresh_host_dir)
    with pytest.raises(HostError, match="belongs to someone else"):
        await process.data_folder(bench, "set")


async def test_a_data_dir_that_is_missing_is_not_made(local, fresh_host_dir):
    with pytest.raises(HostError, match="is not a folder"):
        await process.data_folder(await make_bench(local, data_dir=str(fresh_host_dir)), "set")
    assert not fresh_host_dir.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root hands its servers to another user")
async def test_a_data_dir_that_only_root_can_enter(local, fresh_host_dir):
    fresh_host_dir.mkdir(mode=0o700)
    with pytest.raises(HostError, match="nobody, whom servers run as, can't enter"):
        await process.data_folder(await make_bench(local, data_dir=str(fresh_host_dir)), "set")


async def test_the_free_space_of_a_folder_that_is_yet_to_be_made(host, fresh_host_dir):
    storage, system = await process.storage_at(host, f"{fresh_host_dir}/a b/c"), os.statvfs(fresh_host_dir.parent)
    assert 0 < storage.free_bytes <= system.f_blocks * system.f_frsize
    assert not fresh_host_dir.exists()


async def test_a_server_that_ends_or_stays_silent_is_not_ready(local):
    async with local.start("echo no such setting; exit 1") as job:
        with pytest.raises(RunFailed, match="did not start: no such setting"):
            await process.wait_for_line(job, "ready", 600, "it")
    async with local.start(["sleep", "600"]) as job:
        with pytest.raises(RunFailed, match="was not ready"):
            await process.wait_for_line(job, "ready", 0.1, "it")
