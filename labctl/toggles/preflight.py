"""Finding out what planning needs to know about a host beyond its facts. Nothing here changes the host."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from labctl.errors import HostError, Unreachable
from labctl.hosts.facts.read import split_files
from labctl.hosts.host import Host
from labctl.hosts.script_files import script_text, shell_variables
from labctl.model.facts import Facts
from labctl.model.results import Profile
from labctl.model.toggle_names import IRQ
from labctl.toggles.boot.loaders.choose import choose_boot_setup, probe_boot
from labctl.toggles.boot.reboot import is_controller, package_manager_function
from labctl.toggles.planning.build import plan_changes
from labctl.toggles.plans import SettingCommands
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.runtime.cpusets import cpuset_files, list_cpusets_script
from labctl.toggles.runtime.extra_settings import add_extra_settings
from labctl.toggles.runtime.settings import PATHS

# The start of a process's name, and the database that it belongs to.
_DATABASES = {
    "postgres": "PostgreSQL", "postmaster": "PostgreSQL", "mysqld": "MySQL", "mariadbd": "MariaDB",
    "redis-server": "Redis", "valkey-server": "Valkey", "memcached": "Memcached", "mongod": "MongoDB",
    "ora_pmon": "Oracle", "db2sysc": "Db2", "sqlservr": "SQL Server", "clickhouse": "ClickHouse",
    "cockroach": "CockroachDB", "scylla": "ScyllaDB", "etcd": "etcd", "hdbindexserver": "SAP HANA",
}  # fmt: skip


async def run_preflight(
    host: Host, facts: Facts, profiles: Sequence[Profile] | None, custom: Mapping[str, SettingCommands] | None = None
) -> Preflight:
    """Check a host as far as these profiles need, and ask for sudo's password only if they need root.

    With None for `profiles`, check everything that can be checked without asking for a password. `custom` has the
    commands of the profiles' custom toggles.
    """
    toggles = [IRQ] if profiles is None else [name for profile in profiles for name in profile.toggles]
    preflight = Preflight(is_controller=is_controller(host, facts))
    preflight = await add_extra_settings(preflight, host, toggles, custom or {}, root=False)
    if facts.container:
        return preflight
    if profiles is None:
        has_root = await host.has_root()
    else:
        changes = plan_changes(facts, preflight, profiles, skip_unsupported=True)
        if not changes.changes_host or changes.refusals:
            return preflight
        try:
            await host.require_root()
        except Unreachable:
            raise
        except HostError as error:
            return replace(preflight, root_problem=str(error).removeprefix(f"{host.name}: "))
        has_root = True

    preflight = replace(
        await list_users_and_databases(host, root=has_root),
        is_controller=preflight.is_controller,
        extra_settings=preflight.extra_settings,
        setting_problems=preflight.setting_problems,
    )
    preflight = await add_extra_settings(preflight, host, toggles, custom or {}, root=has_root)
    # Plan again: the settings that only root can see may make a reboot unnecessary.
    may_reboot = profiles is None or plan_changes(facts, preflight, profiles, skip_unsupported=True).reboots
    if not may_reboot or not has_root or preflight.is_controller:
        return preflight

    probe = await probe_boot(host, check_attack_vectors=profiles is None or _use_attack_vectors(profiles))
    symbol_count = probe.get("@vectors", "")
    attack_vectors = int(symbol_count) > 0 if symbol_count.isdecimal() else None
    return replace(preflight, boot=choose_boot_setup(probe, facts), attack_vectors=attack_vectors)


async def list_users_and_databases(host: Host, *, root: bool) -> Preflight:
    """Return who is logged in, and which databases and package manager are running.

    With `root`, the result also has the runtime settings that the facts lack.
    """
    variables = shell_variables(
        DATABASE_NAMES="|".join(_DATABASES),
        SETTING_PATTERNS=" ".join(pattern for patterns in PATHS.values() for pattern in patterns),
    )
    script = variables + package_manager_function() + list_cpusets_script() + script_text(__package__, "preflight.sh")
    output = split_files(await host.output(script, root=root, label="list users, databases and runtime settings"))

    users = {line.split()[0] for line in output.get("@who", "").splitlines()}
    users.update(re.findall(r"(?m)^\s*\d+\s+(\S+)", output.get("@logind", "")))
    processes = output.get("@running", "").splitlines()
    databases = [title for prefix, title in _DATABASES.items() if any(name.startswith(prefix) for name in processes)]
    extra_files = {path: text for path, text in output.items() if _is_missing_from_facts(path, text)}
    extra_files |= cpuset_files(output)
    return Preflight(
        users_checked=True,
        users=tuple(sorted(users)),
        databases=tuple(dict.fromkeys(databases)),
        package_manager=output.get("@busy") or None,
        extra_files=extra_files if root else None,
    )


def _is_missing_from_facts(path: str, text: str) -> bool:
    is_offline_cpu = path.endswith("/online") and text == "0"
    return is_offline_cpu or "/debug/" in path or path.endswith("/energy_performance_preference")


def _use_attack_vectors(profiles: Sequence[Profile]) -> bool:
    """Return True if a profile turns off an attack vector, as `mitigations=auto,no_guest_host` does."""
    return any("no_" in profile.toggles.get("mitigations", "") for profile in profiles)
