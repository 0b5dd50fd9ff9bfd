import os
from pathlib import Path

import pytest

from labctl.errors import HostError
from labctl.servers.storage import data_folder, storage_at, temp_dir
from tests.support.workloads import make_context


@pytest.mark.parametrize("name", ["short", "long" * 30, "a,b"])
async def test_a_temp_dir_is_private_fit_for_sockets_and_removed(local, fresh_host_dir, monkeypatch, name):
    monkeypatch.setenv("LABCTL_HOST_DIR", f"{fresh_host_dir}/{name}")
    async with temp_dir(local, (await make_context(local)).facts) as folder:
        file = Path(await folder.write("secret", "text"))
        assert (file.read_text(), file.stat().st_mode & 0o77, file.parent.stat().st_mode & 0o77) == ("text", 0, 0)
        assert len(folder.path) <= 80
        assert "," not in folder.path
    assert not file.parent.exists()


async def test_a_temp_dir_that_cannot_be_made_is_a_clear_error(local, monkeypatch):
    monkeypatch.setenv("LABCTL_HOST_DIR", "/dev/null/x")
    with pytest.raises(HostError, match=r"mkdir.*LABCTL_HOST_DIR"):
        async with temp_dir(local, (await make_context(local)).facts):
            pass


async def test_a_data_dir_gets_a_labctl_folder_that_clean_can_find(host, fresh_host_dir):
    (data_dir := fresh_host_dir / "it's $here").mkdir(parents=True)
    context = await make_context(host, data_dir=str(data_dir))
    path = Path(await data_folder(context, "set"))
    assert await data_folder(context, "set") == str(path)
    assert (path.parent.parent, path.parent.name[:7], path.stat().st_mode & 0o777) == (data_dir, "labctl-", 0o700)
    assert path.parent in [link.resolve() for link in Path(await host.directory(), "elsewhere").iterdir()]

    path.rmdir()
    path.parent.rmdir()
    path.parent.symlink_to(fresh_host_dir)
    with pytest.raises(HostError, match="belongs to someone else"):
        await data_folder(context, "set")


async def test_a_data_dir_that_is_missing_is_not_made(local, fresh_host_dir):
    with pytest.raises(HostError, match="is not a folder"):
        await data_folder(await make_context(local, data_dir=str(fresh_host_dir)), "set")
    assert not fresh_host_dir.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root hands its servers to another user")
async def test_a_data_dir_that_only_root_can_enter_is_refused(local, fresh_host_dir):
    fresh_host_dir.mkdir(mode=0o700)
    with pytest.raises(HostError, match="the servers' user can't enter"):
        await data_folder(await make_context(local, data_dir=str(fresh_host_dir)), "set")


async def test_the_free_space_of_a_folder_that_does_not_exist_yet(host, fresh_host_dir):
    storage, system = await storage_at(host, f"{fresh_host_dir}/a b/c"), os.statvfs(fresh_host_dir.parent)
    assert 0 < storage.free_bytes <= system.f_blocks * system.f_frsize
    assert not fresh_host_dir.exists()
