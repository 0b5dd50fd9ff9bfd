"""The lock that keeps two experiments off one host."""

import contextlib
import getpass
import socket
from collections.abc import AsyncIterator

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.job import Job
from labctl.text import last_lines

# An abstract socket is seen by all users, needs no file, and goes with its process. Its holder tells each
# caller who it is. The name has LABCTL_HOST_DIR in it, so a machine can be split into several hosts.
_SOCKET = r"""
use Socket;
$SIG{PIPE} = "IGNORE"; $| = 1;
my $name = pack_sockaddr_un("\0labctl:" . substr("$ENV{LABCTL_HOST_DIR}$ARGV[1]", -90));
socket(my $lock, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!\n";
"""
_ASK = "alarm 5; connect($lock, $name) and print scalar <$lock>;"
_HOLD = r"""
unless (bind $lock, $name) {
  alarm 5;
  my $holder = connect($lock, $name) && <$lock>;
  print "busy $holder\n"; exit;
}
listen $lock, 8; print "held\n";
while (1) { accept(my $caller, $lock) or next; print $caller $ARGV[0]; close $caller }
"""


class HostBusy(HostError):
    def __init__(self, host: str, holder: str) -> None:
        super().__init__(f"{host} is in use by {holder or 'another labctl'}; wait for it, or stop it there")
        self.holder = holder


def holder_name(purpose: str) -> str:
    """`ann@laptop (experiment 14)`."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = "someone"
    return f"{user}@{socket.gethostname()} ({purpose})"


async def lock_holder(host: Host) -> str | None:
    """Who holds the host now. It takes nothing."""
    asked = await host.run(["perl", "-e", _SOCKET + _ASK], check=False, label="ask who holds the host's lock")
    return asked.stdout.strip() or None


@contextlib.asynccontextmanager
async def host_lock(host: Host, holder: str, part: str = "") -> AsyncIterator[Job]:
    """Hold the host while the job runs: until the block ends, the link is lost or the host reboots.

    A `part` names another lock than the host's own.
    """
    command = ["perl", "-e", _SOCKET + _HOLD, "--", holder, part]
    async with host.start(command, label=f"take the host's lock for {holder}") as job:
        async for line in job.lines():
            if line == "held":
                yield job
                return
            if line.startswith("busy"):
                raise HostBusy(host.name, line.removeprefix("busy").strip())
        await job.wait()
        raise HostError(f"{host.name}: can't take the lock: {last_lines(job.output)}; labctl needs Perl there")
