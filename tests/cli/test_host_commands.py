"""`apply`, `restore` and `clean` as far as they go without changing this machine. tests/vm has the rest."""

import asyncio

import pytest

from labctl import paths
from labctl.cli.commands import host as commands
from labctl.errors import InputError
from labctl.hosts.lock import HostBusy, host_lock
from labctl.operations.clean import list_stored_data, remove_stored_data
from tests.support.processes import labctl
from tests.toggles.conftest import rhel8  # noqa: F401


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ptii=off"], "did you mean 'pti'"),
        (["nopti"], "pti=off"),
        (["process_ssbd=on"], "labctl run"),
        (["cmdline=a", "--for", "8 huors"], "--for"),
        (["cmdline=a", "--for", "0"], "at least 10s"),
    ],
)
def test_apply_explains_bad_input(arguments, message):
    assert message in labctl("apply", "local", *arguments, status=2).stderr


@pytest.mark.parametrize("name", ["local", "db1"])
def test_apply_never_reboots_the_machine_that_it_runs_on(sshd, name):
    """Without --yes, so that nothing would happen even if the guard failed."""
    refusal = labctl("apply", name, "cmdline=one two", status=2).stderr
    assert any(reason in refusal for reason in ("the machine that labctl runs on", "a container", "WSL"))


def test_an_unchanged_host_needs_neither_consent_nor_a_restore():
    assert labctl("apply", "local", "as-is").stdout == "local: already in this state; nothing was changed\n"
    assert labctl("restore", "local").stdout == "local: nothing to restore\n"


def test_a_history_that_cannot_be_used_does_not_fail_a_restore():
    paths.home().mkdir()
    paths.history_file().write_text("not a database" * 100)
    assert "warning: the history" in labctl("restore", "local").stderr


@pytest.fixture
def stored_files(fresh_host_dir, monkeypatch):
    """Return labctl's directory on a host, and a disk with one folder of labctl's and one of somebody else's."""
    monkeypatch.setenv("LABCTL_HOST_DIR", str(fresh_host_dir))
    disk = fresh_host_dir.parent / "a disk; $(x)"
    for folder in (
        fresh_host_dir / "data/postgresql-15-a b",
        fresh_host_dir / "elsewhere",
        fresh_host_dir / "run",
        disk / "labctl-ab12",
        disk / "precious",
    ):
        folder.mkdir(parents=True)
    (fresh_host_dir / "data/postgresql-15-a b/table").write_bytes(b"x" * (3 << 20))
    (fresh_host_dir / "run/labctl-1").symlink_to(disk / "precious")
    (disk / "precious/file").touch()
    for name in ("labctl-ab12", "labctl-gone"):
        (fresh_host_dir / "elsewhere" / name).symlink_to(disk / name)
    return fresh_host_dir, disk


def test_clean_lists_asks_and_removes_only_labctls_own(stored_files):
    directory, disk = stored_files
    listing = labctl("clean", "local", "--dry-run").stdout
    assert f"MB  {directory}/data/postgresql-15-a b\n" in listing
    assert f"{disk}/labctl-ab12\n" in listing
    assert "--yes" in labctl("clean", "local", status=2).stderr
    assert (directory / "data/postgresql-15-a b/table").exists()
    assert "removed" in labctl("clean", "local", "--yes").stdout
    assert sorted(path.name for path in disk.parent.rglob("*")) == [disk.name, "file", "precious"]
    assert labctl("clean", "local").stdout == "local: labctl keeps nothing there\n"


@pytest.mark.parametrize("text", ["", "{}", '{"address": "no address"}'])
def test_clean_continues_past_a_damaged_note_and_says_how_to_forget_it(stored_files, text):
    note = stored_files[0] / "servers/postgresql-1"
    note.parent.mkdir()
    note.write_text(text)
    assert f"is damaged. To forget that server, remove {note}" in labctl("clean", "local", "--yes", status=1).stderr
    assert sorted(stored_files[0].rglob("*")) == [note.parent, note]


async def test_clean_leaves_other_files_and_refuses_a_host_in_use(stored_files, local):
    directory, disk = stored_files
    (directory / "data/notes.txt").touch()
    (directory / "elsewhere/other").symlink_to(disk / "precious")
    stored = await list_stored_data(local)
    async with host_lock(local, "ann (experiment 3)"):
        with pytest.raises(HostBusy, match="ann"):
            await remove_stored_data(local, stored)
    assert "stays" in await remove_stored_data(local, stored)
    assert sorted(path.name for path in directory.rglob("*")) == ["data", "elsewhere", "notes.txt", "other"]
    assert (disk / "precious/file").exists()


async def test_apply_and_restore_ask_first_and_say_what_they_did(rhel8, monkeypatch, capsys):  # noqa: F811
    """On a stand-in host. The commands run in a thread, and their operations in this test's event loop."""
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(
        commands, "_on_host", lambda _, operation: asyncio.run_coroutine_threadsafe(operation(rhel8), loop).result()
    )
    before = rhel8.tree()
    with pytest.raises(InputError, match="add --yes"):
        await asyncio.to_thread(commands.apply, "rhel", ["pti=off"])
    assert "This will REBOOT rhel, as root, for: pti=off." in capsys.readouterr().err
    assert rhel8.tree() == before

    await asyncio.to_thread(commands.apply, "rhel", ["thp=never"], "2h", yes=True)
    applied, lease = capsys.readouterr().out.splitlines()
    assert applied == "rhel: thp=never in effect"
    assert lease.endswith("in 2h; rhel then undoes the change. To undo it sooner: labctl restore rhel")

    await asyncio.to_thread(commands.restore, "rhel", yes=True)
    printed = capsys.readouterr()
    assert "This will change the kernel settings of rhel, as root, to undo the change by" in printed.err
    assert printed.out == "rhel: restored\n"
    assert rhel8.tree() == before
