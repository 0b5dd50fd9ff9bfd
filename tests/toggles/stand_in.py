"""A stand-in for hosts that can't be booted here.

labctl's real scripts run on a tree of files, with fake system tools. They never run as root, so a path that was not
redirected into the tree can't change the real machine.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import uuid
from dataclasses import replace
from pathlib import Path

from labctl.hosts.facts.read import VULNERABILITIES, read_facts
from labctl.hosts.host import Host
from labctl.hosts.shell import Shell, quote, with_prelude
from labctl.hosts.transport import LocalTransport
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.preflight import run_preflight
from labctl.toggles.runtime.settings import DEBUGFS
from labctl.toggles.switcher import ProfileSwitcher
from tests.toggles.machines import BASE, SKYLAKE, files_of, profiles

BOOT_ID = "/proc/sys/kernel/random/boot_id"
_AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
_SYSTEM_PATH = re.compile(
    r"(?<![\w.}*/])(?=/(proc|sys|boot|efi|etc|usr/lib/kernel|var/lib|var/run|run|lib/modules|no-kexec|\.dockerenv)\b)"
)
_FAKE_TOOLS = {
    "systemd-detect-virt": "echo none",
    "sync": ":",
    "sudo": ":",
    "who": "echo 'ann pts/0 today'",
    "loginctl": ":",
    "dracut": ":",
    "systemctl": """case $* in
      is-system-running) echo running ;;
      'restart labctl-lease.service') setsid sh $root/etc/labctl-lease.sh >$root/lease.log 2>&1 </dev/null &
        echo $! >$root/lease.pid ;;
      '--quiet is-active irqbalance.service') [ -e $root/run/irqbalance ] ;;
      'start irqbalance.service') : >$root/run/irqbalance ;;
      'stop irqbalance.service') rm $root/run/irqbalance ;;
      *'start reboot.target') : >$root/rebooting ;;
    esac""",
    "grub2-probe": "case $1 in *=fs) echo xfs ;; *) cat $root/layers 2>/dev/null ;; esac",
    "grub2-editenv": """case $2 in list) grep = "$1"; exit ;; esac
    grep -v "^${3%%=*}=" "$1" >"$1.new"; [ $2 = set ] && echo "$3" >>"$1.new"; mv "$1.new" "$1" """,
    "grubby": "if [ -e $root/default-moves ]; then ls $root/boot/loader/entries; else echo the default; fi",
    # Runtime settings are written through tee, so this one behaves as the kernel would.
    "tee": """read -r value; folder=${1%/*}; echo "${1##*/}=$value" >>$root/writes
    case ${1##*/}=$value in
      enabled=*) value=$(echo always madvise never | sed "s/$value/[&]/") ;;
      nr_hugepages=????*) value=999 ;;
      smp_affinity_list=*) [ ! -e $folder/managed ] || exit 1 ;;
      rps_sock_flow_entries=1000) value=1024 ;;
      dirty_bytes=0) exit 1 ;;
      dirty_bytes=*) echo 0 >$folder/dirty_ratio ;;
      dirty_ratio=*) echo 0 >$folder/dirty_bytes ;;
      ip_forward=*) for file in $folder/conf/*/forwarding; do echo $value >$file; done ;;
      ibpb_enabled=*) echo 'tee: Permission denied' >&2; exit 1 ;;
      ibrs_enabled=[124]) echo 0 >$folder/retp_enabled ;;
      retp_enabled=1) echo 0 >$folder/ibrs_enabled ;;
      pti_enabled=0) echo Vulnerable >$root/sys/devices/system/cpu/vulnerabilities/meltdown ;;
      pti_enabled=1) echo 'Mitigation: PTI' >$root/sys/devices/system/cpu/vulnerabilities/meltdown ;;
      control=on) echo 1 >$folder/active; echo 1 >$folder/../cpu3/online
        sed -i 's/.*/0-3/' $root/sys/fs/cgroup/cpuset/cpuset.cpus 2>/dev/null ;;
      control=off) echo 0 >$folder/active
        find $root/sys/fs -name cpuset.cpus -exec sed -i 's/^0-3$/0-1/; s/,3$//' {} + 2>/dev/null ;;
      cpuset.cpus=*3) grep -q 3 "$folder/../cpuset.cpus" || exit 1 ;;
      scaling_governor=performance) sed -i 's/.*/performance/' $folder/energy_performance_preference 2>/dev/null ;;
      energy_performance_preference=*) ! grep -qx performance $folder/scaling_governor || exit 1 ;;
    esac
    [ -e $root/stuck ] || echo "$value" >"$1" """,
}
RHEL7 = "3.10.0-1160.el7.x86_64"
RHEL8 = "4.18.0-553.el8_10.x86_64"
_GRUB_HEAD = 'if [ "${next_entry}" ]; then\n set default="${next_entry}"\nelse\n set default="${saved_entry}"\nfi\n'
_RHEL7_FILES = {
    **{f"{DEBUGFS}/{name}_enabled": "0" if name == "ibrs" else "1" for name in ("pti", "ibrs", "retp", "ibpb")},
    "/boot/grub2/grubenv": "saved_entry=Red Hat",
    "/boot/grub2/custom.cfg": "# the admin's own",
    "/boot/grub2/grub.cfg": f"{_GRUB_HEAD}menuentry 'Red Hat' --unrestricted {{\n\tset root='hd0,msdos1'\n"
    f"\tlinux16 /vmlinuz-{RHEL7} {BASE}\n\tinitrd16 /initramfs-{RHEL7}.img\n}}\nsource $prefix/custom.cfg",
}


def bls_entry(kernel):
    return (
        f"title Red Hat\nversion {kernel}\nlinux /vmlinuz-{kernel}\ninitrd /initramfs-{kernel}.img $tuned_initrd\n"
        f"options $kernelopts $tuned_params\nid rhel-{kernel}\ngrub_arg --unrestricted"
    )


_RHEL8_FILES = {
    "/boot/grub2/grubenv": f"saved_entry=abc-{RHEL8}\nkernelopts={BASE}",
    "/boot/grub2/grub.cfg": f"{_GRUB_HEAD}insmod blscfg\nblscfg",
    f"/boot/loader/entries/abc-{RHEL8}.conf": bls_entry(RHEL8),
}


class StandIn(Host):
    """A RHEL 7 or RHEL 8 host. After a reboot was requested, it boots at the next connection.

    A test can delay that with `before_boot`: each connection first takes and calls one of those functions instead.
    """

    def __init__(self, folder, kernel):
        super().__init__("rhel")
        self.root, self.kernel = folder, kernel
        self.before_boot = []
        self.boots = []  # the kernel command line of each boot
        self.failing_boots = 0  # how many one-shot boots will fall back to the default entry
        self._sudo = []
        self._as_user = _AS_NOBODY if os.geteuid() == 0 else []
        for name, script in _FAKE_TOOLS.items():
            self.add_tool(name, script)
        for name in ("run/systemd/system", "etc/systemd/system", "var/lib"):
            (folder / name).mkdir(parents=True)
        self.write({**(_RHEL7_FILES if kernel == RHEL7 else _RHEL8_FILES), "/proc/stat": "cpu 1 1 1 1 1 1 1"})
        self._start(kernel, BASE)

    def add_tool(self, name, script):
        """Add a fake program. In its script, `$root` is the top of the tree."""
        self.write({f"/bin/{name}": f"#!/bin/sh\nroot={self.root}\n{script}"})
        self.path(f"/bin/{name}").chmod(0o755)

    def read(self, path):
        return self.path(path).read_text().strip()

    def path(self, path):
        return self.root / path.lstrip("/")

    def write(self, files):
        for path, text in files.items():
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.path(path).write_text(text + "\n")
        if self._as_user:
            subprocess.run(["chown", "-R", "65534:65534", self.root], capture_output=True)

    def tree(self):
        """Return every file that a restored host must have as before, with its text."""
        tops = ("boot", "etc", "var", "run", "sys", "proc/cmdline", "proc/sys/vm", "proc/sys/net", "proc/irq")
        paths = [path for top in tops for path in (self.root / top, *(self.root / top).rglob("*"))]
        return {str(path): path.is_file() and path.read_text() for path in paths if not path.name.endswith(".wants")}

    def redirect(self, text):
        """Return a script or a record with its system paths and tools replaced by those in this host's tree."""
        text = _SYSTEM_PATH.sub(str(self.root), text).replace("sleep 2\n", "sleep 0\n")
        return text.replace("systemctl ", f"{self.root}/bin/systemctl ").replace("PATH=/usr", "PATH=$PATH:/usr")

    async def connect(self):
        await self.close()
        if self.path("rebooting").exists():
            action = self.before_boot.pop(0) if self.before_boot else self.boot
            action()
        self._transport = LocalTransport()

    async def shell(self, script, *, root=False):
        script = self.redirect(script)
        search = f"PATH={self.root}/bin:/usr/bin:/bin"
        command = quote(*self._as_user, "env", "-C", "/", search, "sh", "-c", with_prelude(script))
        return Shell(await self._connected().open(), f"exec {command}")

    async def run(self, command, *, stdin="", **options):
        result = await super().run(command, stdin=self.redirect(stdin), **options)
        stdout = result.stdout.replace(f"{self.root}/bin/systemctl ", "systemctl ").replace(str(self.root), "")
        return replace(result, stdout=stdout)

    def boot(self):
        """Boot as GRUB does: the one-shot entry if one is selected, and otherwise the default."""
        self.stop_lease()
        self.path("rebooting").unlink(missing_ok=True)
        environment = self.read("/boot/grub2/grubenv")
        once = re.search("next_entry=(.+)", environment)
        self.write({"/boot/grub2/grubenv": re.sub("next_entry=.*", "next_entry=", environment)})
        if once and not self.failing_boots:
            self._start(*self._entry(once[1]))
        else:
            if once:
                self.failing_boots -= 1
            self._start(self.kernel, (re.findall("kernelopts=(.*)", environment) or [BASE])[0])
        self.boots.append(self.read("/proc/cmdline"))

    def stop_lease(self):
        with contextlib.suppress(OSError):
            pid = int(self.read("lease.pid"))
            self.path("lease.pid").unlink()
            if str(self.root) in Path(f"/proc/{pid}/cmdline").read_text():
                os.killpg(pid, signal.SIGKILL)
        fifo = self.path("/run/labctl-lease")
        # The lease's `timeout` has its own process group, and is still waiting for a line.
        with contextlib.suppress(FileNotFoundError), fifo.open("r+b", buffering=0) as waiting:
            waiting.write(b"stop\n")
        fifo.unlink(missing_ok=True)

    def _entry(self, name):
        if self.path("/boot/loader/entries").is_dir():
            keys = dict(line.split(" ", 1) for line in self.read(f"/boot/loader/entries/{name}.conf").split("\n"))
            return keys["linux"].removeprefix("/vmlinuz-"), keys["options"]
        line = re.search(rf"(?s)--id {name} .*?linux16 /vmlinuz-([^\n]*)", self.read("/boot/grub2/custom.cfg"))[1]
        kernel, *parameters = shlex.split(line)
        return kernel, " ".join(parameters)

    def _start(self, kernel, cmdline):
        shutil.rmtree(self.path(VULNERABILITIES), ignore_errors=True)
        flags, vulnerabilities = "lm ibrs ibpb ssbd", dict(SKYLAKE)
        if "nopcid" not in cmdline:
            flags += " pcid"
        if "nopti" in cmdline:
            vulnerabilities["meltdown"] = "Vulnerable"
        elif kernel != RHEL7:
            flags += " pti"
        files = files_of(vulnerabilities, cmdline=cmdline, flags=flags, kernel=kernel)
        self.write({**files, BOOT_ID: str(uuid.uuid4()), "/sys/devices/system/cpu/cpu3/online": "1"})


async def switcher_for(host, *profile_texts, owner="ann", lease_s=None, report_progress=print, custom=None):
    """Plan these profiles on the host, and return a `ProfileSwitcher` for them."""
    facts, wanted = await read_facts(host), profiles(*profile_texts)
    preflight = await run_preflight(host, facts, wanted, custom)
    changes = plan_changes(facts, preflight, wanted, skip_unsupported=False, lease_s=lease_s)
    assert not changes.refusals
    return ProfileSwitcher(host, facts, preflight, changes, owner=owner, report_progress=report_progress)
