"""A disposable QEMU guest that really reboots. `python -m tests.support.guest` starts one as a practice host."""

import argparse
import asyncio
import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from labctl.errors import Unreachable
from labctl.hosts.host import Host
from labctl.hosts.login import Login
from tests.support.guest_machines import HASWELL, SYSTEMD_BOOT, TWO_KERNELS
from tests.support.sshd import free_port

BOOT_DEADLINE_S = 600
# Each login has different sudo rights: `guest` needs no password, and `guest-plain` may not use it at all.
_USERS = {"guest": "lab", **{f"guest-{user}": user for user in ("root", "asked", "tty-only", "plain")}}
# Each boot gets a new QEMU: after a warm reset, the code that it had translated can slow a boot to several minutes.
# The loop is killed when its input closes, so the guest ends with its owner, however that ends.
_RESTART_LOOP = """
exec 3<&0
{ read -r _ <&3; kill -KILL 0; } &
while "$@" </dev/null; do :; done
"""


class Guest:
    """A guest with no outside network, for use in `with`. In the SSH config `config`, its alias is `guest`."""

    def __init__(self, folder, machine=HASWELL):
        self.folder = Path(folder)
        self.config = self.folder / "ssh_config"
        self.console = self.folder / "console.log"
        self._image = machine.image()
        self._machine = machine
        self._process = None

    def __enter__(self):
        port, disk, known_hosts = free_port(), self.folder / "disk.qcow2", self.folder / "known_hosts"
        known_hosts.write_text(f"[127.0.0.1]:{port} {(self._image / 'host_key.pub').read_text()}")
        self.config.write_text(
            "".join(f"Host {alias}\n User {user}\n" for alias, user in _USERS.items())
            + f"Host guest*\n HostName 127.0.0.1\n Port {port}\n ConnectTimeout 60\n"
            + f" IdentityFile {self._image / 'user_key'}\n UserKnownHostsFile {known_hosts}\n"
        )
        overlay = ["-f", "qcow2", "-F", "raw", "-b", self._image / "disk.raw"]
        subprocess.run(["qemu-img", "create", "-q", *overlay, disk], check=True)
        command = [
            *self._machine.qemu,
            "-chardev", f"file,id=console,path={self.console},append=on", "-serial", "chardev:console",
            "-device", "virtio-rng-pci",
            *self._machine.attach_disk(f"file={disk},cache=unsafe"),
            "-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
            "-device", "virtio-net-pci,netdev=net,romfile=", *self._firmware(),
        ]  # fmt: skip
        with (self.folder / "qemu.log").open("w") as log:
            loop = ["bash", "-c", _RESTART_LOOP, "guest", *command]
            self._process = subprocess.Popen(
                loop, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
        try:
            self.wait_for(":")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait()

    @property
    def resets(self):
        """How often the guest has rebooted through its firmware. A kexec does not count."""
        return self.console.read_text(errors="replace").count("reboot: Restarting system")

    def sh(self, script):
        """Run a script as root, and return its output."""
        return asyncio.run(self._sh(script))

    def wait_for(self, script, wanted=lambda output: True):
        """Run a script until the guest answers and `wanted` accepts the output, and return that output."""
        deadline = time.monotonic() + BOOT_DEADLINE_S
        while True:
            with contextlib.suppress(Unreachable):
                if wanted(output := self.sh(script)):
                    return output
            assert self._process.poll() is None, (self.folder / "qemu.log").read_text()
            assert time.monotonic() < deadline, self.console.read_text(errors="replace")[-3000:]
            time.sleep(1)

    async def _sh(self, script):
        async with Host("guest-root", Login(ssh_config=str(self.config))) as host:
            return await host.output(script)

    def _firmware(self):
        if not self._machine.uefi:
            return []
        code, variables = (Path(f"{self._machine.uefi}_{part}.fd") for part in ("CODE", "VARS"))
        assert code.exists(), "no UEFI firmware; install ovmf and qemu-efi-aarch64"
        own_variables = shutil.copy(variables, self.folder)
        flash = "if=pflash,format=raw"
        return ["-drive", f"{flash},readonly=on,file={code}", "-drive", f"{flash},file={own_variables}"]


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.support.guest",
        description="Start a practice host. All changes to it are discarded when it stops.",
    )
    parser.add_argument("--two-kernels", action="store_true", help="with 6.12 as its default, and 6.1")
    parser.add_argument("--uefi", action="store_true", help="the same, started by systemd-boot in place of GRUB")
    options = parser.parse_args()
    machine = SYSTEMD_BOOT if options.uefi else TWO_KERNELS if options.two_kernels else HASWELL
    print("Starting the guest. The first time, building its disk takes a few minutes.", flush=True)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="labctl-practice-", dir="/var/tmp") as folder,
        Guest(folder, machine) as guest,
    ):
        print(f"In another terminal:\n\n  export LABCTL_SSH_CONFIG={guest.config}\n  labctl inspect guest\n")
        print(f"Its console is written to {guest.console}. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    main()
