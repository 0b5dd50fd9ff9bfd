"""Looking at a host as far as some profiles need, without changing it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labctl.errors import HostError, InputError, Unreachable
from labctl.hosts.facts.read import Facts, split_files
from labctl.hosts.host import Host
from labctl.hosts.sudo import is_root_without_asking
from labctl.model.results import Profile
from labctl.toggles.boot.loaders import LOADERS, PROBE, Found
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.planning.preflight import BootSetup, Preflight
from labctl.toggles.restore.undo import BUSY
from labctl.toggles.runtime.settings import PATHS

_DATABASES = {
    "postgres": "PostgreSQL", "postmaster": "PostgreSQL", "mysqld": "MySQL", "mariadbd": "MariaDB",
    "redis-server": "Redis", "valkey-server": "Valkey", "memcached": "Memcached", "mongod": "MongoDB",
    "ora_pmon": "Oracle", "db2sysc": "Db2", "sqlservr": "SQL Server", "clickhouse": "ClickHouse",
    "cockroach": "CockroachDB", "scylla": "ScyllaDB", "etcd": "etcd", "hdbindexserver": "SAP HANA",
}  # fmt: skip
_BASICS = f"""
{BUSY}
echo "@busy:$(busy)"
who 2>/dev/null | sed 's/^/@who:/'
loginctl list-users --no-legend 2>/dev/null | sed 's/^/@logind:/'
cat /proc/[0-9]*/comm 2>/dev/null | grep -E '^({"|".join(_DATABASES)})' | sort -u | sed 's/^/@running:/'
grep -s '' /dev/null {" ".join(path for knob in PATHS.values() for path in knob)}
"""
_VECTORS = 'echo "@vectors:$(grep -cs attack_vector /proc/kallsyms)"'


async def run_preflight(host: Host, facts: Facts, profiles: Sequence[Profile] | None) -> Preflight:
    """Asks for root only if these profiles need it. With None, it sees all that can be seen without asking."""
    found = Preflight(is_controller=is_controller(host, facts))
    if profiles is not None:
        changes = plan_changes(facts, found, profiles, skip_unsupported=True)
        if not changes.changes_host or changes.refusals:
            return found
    if facts.container:
        return found
    if profiles is None:
        root = await is_root_without_asking(host)
    else:
        try:
            await host.require_root()
        except Unreachable:
            raise
        except HostError as error:
            return replace(found, root_problem=str(error).removeprefix(f"{host.name}: "))
        root = True
    found = replace(await list_users_and_databases(host, root=root), is_controller=found.is_controller)
    reboots = profiles is None or plan_changes(facts, found, profiles, skip_unsupported=True).reboots
    if reboots and root and not found.is_controller:
        vectors = profiles is None or any("no_" in it.toggles.get("mitigations", "") for it in profiles)
        boot = await _probe(host, PROBE + _VECTORS * vectors, root, "look at the boot loader")
        known = boot.get("@vectors", "").isdecimal()
        found = replace(found, boot=boot_setup(boot, facts), attack_vectors=boot["@vectors"] != "0" if known else None)
    return found


def is_controller(host: Host, facts: Facts) -> bool:
    """By the kernel's boot id, which also tells `ssh localhost`, and a container's way out to its own machine."""
    try:
        return host.is_local or Path("/proc/sys/kernel/random/boot_id").read_text().strip() == facts.boot_id
    except OSError:
        return False


def boot_setup(found: Found, facts: Facts) -> BootSetup:
    """The host's own boot loader where that is safe, else kexec. `LABCTL_BOOT` can insist on either."""
    choice = os.environ.get("LABCTL_BOOT", "").lower() or "auto"
    if choice not in ("auto", "loader", "kexec"):
        raise InputError(f"LABCTL_BOOT can't be {choice!r}; choose from auto, loader, kexec")
    if "@systemd" not in found:
        return BootSetup(passed_over="it doesn't run systemd, without which the lease can't rescue a boot")
    name, loader = next((name, it) for name, it in LOADERS.items() if it.in_use(found, facts.cmdline or ""))
    own = BootSetup() if name == "kexec" else loader.setup(found)
    problem = "it was not started by GRUB 2 or systemd-boot" if name == "kexec" else loader.unsupported_reason(found)
    if not problem and not own.kernels:
        problem = f"{loader.title} has no entry for a Linux kernel that labctl can copy"
    dracut = "@dracut" in found
    if not problem and choice != "kexec":
        return replace(own, loader=name, dracut=dracut)
    reasons = [] if choice == "kexec" else [problem or ""]
    kexec = LOADERS["kexec"]
    if obstacle := "LABCTL_BOOT rules out kexec" if choice == "loader" else kexec.unsupported_reason(found):
        return BootSetup(passed_over=", and ".join([*reasons, obstacle]))
    setup = kexec.setup(found)
    passed_over = "".join(reasons) or "LABCTL_BOOT says so"
    return replace(
        own, loader="kexec", passed_over=passed_over, kernels=setup.kernels, details=setup.details, dracut=dracut
    )


async def _probe(host: Host, script: str, root: bool, label: str) -> dict[str, str]:
    return split_files(await host.output(f"{script}\nexit 0", root=root, label=label))


async def list_users_and_databases(host: Host, *, root: bool) -> Preflight:
    """The part of a survey that has nothing to do with booting."""
    files = await _probe(host, _BASICS, root, "look for users, databases and knobs")
    users = [line.split()[0] for line in files.get("@who", "").splitlines()]
    users += re.findall(r"(?m)^\s*\d+\s+(\S+)", files.get("@logind", ""))
    running = files.get("@running", "").splitlines()
    databases = [title for start, title in _DATABASES.items() if any(name.startswith(start) for name in running)]
    knobs = {
        path: text for path, text in files.items() if "/debug/" in path or (path.endswith("/online") and text == "0")
    }
    return Preflight(
        visited=True,
        users=tuple(sorted(set(users))),
        databases=tuple(dict.fromkeys(databases)),
        package_manager=files.get("@busy") or None,
        knobs=knobs if root else None,
    )
