"""Reading a host's current state, including the runtime settings that only root can see."""

from dataclasses import replace

from labctl.hosts.facts.read import VULNERABILITIES, read_facts, split_files
from labctl.hosts.host import Host
from labctl.model.facts import Facts
from labctl.toggles.runtime.settings import PATHS, SMT_ACTIVE

BOOT_ID = "/proc/sys/kernel/random/boot_id"
_WATCHED = (BOOT_ID, f"{VULNERABILITIES}*", SMT_ACTIVE, *(path for paths in PATHS.values() for path in paths))


async def read_watched(host: Host, *, root: bool) -> dict[str, str]:
    """Return the text of every file that must stay the same during a run, by path. It takes one cheap command."""
    command = f"grep -s '' /dev/null {' '.join(_WATCHED)}; exit 0"
    label = "read the boot id, runtime settings and vulnerabilities"
    return split_files(await host.output(command, root=root, label=label))


async def read_state(host: Host, *, root: bool) -> tuple[Facts, dict[str, str]]:
    """Return the host's facts with the watched files added to them, and the watched files by themselves."""
    watched = await read_watched(host, root=root)
    facts = await read_facts(host)
    return replace(facts, files={**watched, **facts.files}), watched
