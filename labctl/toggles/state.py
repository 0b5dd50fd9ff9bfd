"""Reading a host's current state, including the runtime settings that only root can see."""

from collections.abc import Sequence
from dataclasses import replace

from labctl.hosts.facts.read import VULNERABILITIES, read_facts, split_files
from labctl.hosts.host import Host
from labctl.model.facts import Facts
from labctl.toggles.plans import SettingWrite
from labctl.toggles.runtime.cpusets import cpuset_files, list_cpusets_script
from labctl.toggles.runtime.settings import PATHS, SMT_ACTIVE
from labctl.toggles.runtime.write import SETTINGS_TIMEOUT_S, read_script

BOOT_ID = "/proc/sys/kernel/random/boot_id"
_WATCHED = (BOOT_ID, f"{VULNERABILITIES}*", SMT_ACTIVE, *(path for paths in PATHS.values() for path in paths))


async def read_watched(host: Host, extra: Sequence[SettingWrite], *, root: bool) -> dict[str, str]:
    """Return the text of every file that must stay the same during a run, by path. It takes one command.

    The extra settings of the writes in `extra` count as such files.
    """
    return await _read_watched_after(host, read_script(extra), root=root)


async def read_state(host: Host, extra: Sequence[SettingWrite], *, root: bool) -> tuple[Facts, dict[str, str]]:
    """Return the host's facts with the watched files and the cpusets added, and the watched files by themselves.

    Cpusets are not watched, because they come and go with containers.
    """
    output = await _read_watched_after(host, list_cpusets_script() + read_script(extra), root=root)
    watched = {path: text for path, text in output.items() if not path.startswith("@")}
    facts = await read_facts(host)
    return replace(facts, files={**watched, **cpuset_files(output), **facts.files}), watched


async def _read_watched_after(host: Host, script: str, *, root: bool) -> dict[str, str]:
    command = f"{script}grep -s '' /dev/null {' '.join(_WATCHED)}; exit 0"
    label = "read the boot id, runtime settings and vulnerabilities"
    return split_files((await host.run(command, root=root, timeout=SETTINGS_TIMEOUT_S, label=label)).stdout)
