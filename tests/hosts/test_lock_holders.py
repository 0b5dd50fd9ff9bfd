"""A host's lock in the hands of a process that is not labctl, or is another user's."""

import contextlib
import os
import pwd
import subprocess

import pytest

from labctl.hosts.lock import HostBusy, host_lock
from labctl.toggles.restore import locking

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")

NOBODY = pwd.getpwnam("nobody").pw_uid
BIND = r"""use Socket; $| = 1; socket(S, AF_UNIX, SOCK_STREAM, 0);
bind(S, pack_sockaddr_un("\0labctl:$ENV{LABCTL_TEST_LOCK}")) or die;"""
LIES = r"""listen(S, 8); print "\n"; while (accept(C, S)) { print C "root\@console\e[2J\n\t"; close C }"""
STAYS_SILENT = r"""listen(S, 8); print "\n"; sleep"""
NEVER_LISTENS = r"""print "\n"; sleep"""


@contextlib.contextmanager
def holder(script, uid=NOBODY):
    with subprocess.Popen(["perl", "-e", BIND + script], user=uid, cwd="/", stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process.pid
        finally:
            process.kill()


@pytest.mark.parametrize("script", [LIES, STAYS_SILENT, NEVER_LISTENS], ids=["lies", "silent", "never listens"])
async def test_the_real_user_and_process_are_named(local, script):
    with holder(script) as pid, pytest.raises(HostBusy, match=rf"process {pid} \(perl\) of user nobody") as busy:
        async with host_lock(local, "ann"):
            pass
    assert str(busy.value).isprintable()


@pytest.mark.parametrize(
    ("script", "uid", "changed_by", "blocks"),
    [
        (LIES, NOBODY, 0, False),
        (NEVER_LISTENS, NOBODY, None, False),
        (LIES, NOBODY, NOBODY, True),
        (LIES, 0, NOBODY, True),
    ],
)
async def test_only_root_and_the_login_that_changed_the_host_block_a_restore(
    local, tmp_path, monkeypatch, script, uid, changed_by, blocks
):
    fifo = tmp_path / "lease"
    monkeypatch.setattr("labctl.toggles.restore.lease.tell_function", lambda: f"LEASE_FIFO={fifo}\n")
    if changed_by is not None:
        os.mkfifo(fifo)
        os.chown(fifo, changed_by, -1)
    restored = False
    with holder(script, uid), contextlib.suppress(HostBusy):
        async with locking.restore_lock(local):
            restored = True
    assert restored != blocks
