"""The user that servers run as when the login is root."""

import os
import pwd
import subprocess
from pathlib import Path

import pytest

from labctl.servers.storage import data_folder
from labctl.servers.user import unprivileged
from tests.support.postgres import fetch_value, prepared
from tests.support.workloads import make_context

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root hands its servers to another user")


async def test_the_user_has_no_account_and_takes_over_a_cluster_of_nobody(local):
    workload = await prepared(local)
    uid = int(await local.output(unprivileged(workload.context.facts, ["id", "-u"])))
    assert uid not in [account.pw_uid for account in pwd.getpwall()]
    folder = Path(await fetch_value(workload, "SHOW data_directory")).parent
    identifier = "SELECT system_identifier FROM pg_control_system()"
    before = await fetch_value(workload, identifier)

    subprocess.run(["chown", "-R", "nobody:", folder], check=True)
    assert await fetch_value(await prepared(local), identifier) == before
    assert {path.lstat().st_uid for path in (folder, *folder.rglob("*"))} == {uid}
    assert folder.stat().st_mode & 0o777 == 0o700


async def test_taking_over_a_folder_follows_no_link(local, tmp_path, fresh_host_dir, monkeypatch):
    monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
    context = await make_context(local)
    folder = Path(await data_folder(context, "set"))
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").touch()
    (folder / "link").symlink_to(outside)
    for path in (outside, outside / "file", folder / "link"):
        os.lchown(path, 1, 1)
    await data_folder(context, "set")
    assert (outside.stat().st_uid, (outside / "file").stat().st_uid) == (1, 1)
    assert (folder / "link").lstat().st_uid == folder.stat().st_uid
