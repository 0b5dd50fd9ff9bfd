"""Reading a host's state afresh, with the knobs that only root can see."""

from dataclasses import replace

from labctl.hosts.facts.read import CPU, VULNERABILITIES, Facts, read_facts, split_files
from labctl.hosts.host import Host
from labctl.toggles.runtime.settings import PATHS

BOOT_ID = "/proc/sys/kernel/random/boot_id"
_WATCHED = (BOOT_ID, f"{VULNERABILITIES}*", f"{CPU}/smt/active", *(path for it in PATHS.values() for path in it))


async def read_watched(host: Host, *, root: bool) -> dict[str, str]:
    """All that must stay the same during a run, in one cheap command."""
    command = f"grep -s '' /dev/null {' '.join(_WATCHED)}; exit 0"
    return split_files(await host.output(command, root=root, label="read the boot id, knobs and vulnerabilities"))


async def read_state(host: Host, *, root: bool) -> tuple[Facts, dict[str, str]]:
    """Facts whose files include the watched ones, and those by themselves."""
    watched = await read_watched(host, root=root)
    facts = await read_facts(host)
    return replace(facts, files={**watched, **facts.files}), watched
