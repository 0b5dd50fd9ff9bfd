"""Finding and removing what labctl keeps on a host."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from labctl.errors import HostError, NotRestored
from labctl.hosts.facts import read_facts
from labctl.hosts.host import Host
from labctl.hosts.lock import holder_name, host_lock
from labctl.hosts.shell import quote
from labctl.mitigations.record import unrestored_notice
from labctl.text import last_lines

# LABCTL_HOST_DIR may name a disk that has a `data` folder of its own, so only what bears labctl's names is taken.
_OWN = ("data/postgresql-[0-9]*-*", f"programs/*-{'[0-9a-f]' * 10}*", "programs/.*.part", "run/labctl-*")
# Records end in NUL, since a name can hold anything else.
_LIST = f"""
show() {{ printf '%s %s\\000' "$(du -skx "$1" | awk '{{ print $1; exit }}')" "$1"; }}
cd "$directory" 2>/dev/null || exit 0
printf 'directory\\000'
for link in elsewhere/*; do
  target=$(readlink "$link") || continue
  case ${{target##*/}} in labctl-?*) ;; *) continue ;; esac
  printf 'link %s\\000' "$directory/$link"
  [ -d "$target" ] && [ ! -L "$target" ] && show "$target"
done
for kept in {" ".join(_OWN)}; do [ -e "$kept" ] && show "$directory/$kept"; done
exit 0
"""


@dataclass(frozen=True)
class Kept:
    path: str
    size_bytes: int


@dataclass(frozen=True)
class Belongings:
    directory: str | None
    """None if it does not exist."""
    items: Sequence[Kept]
    links: Sequence[str]
    """To the items that lie elsewhere. They go last, so that a second try finds what the first one left."""


async def list_kept(host: Host) -> Belongings:
    """Raises NotRestored for a host that labctl has changed."""
    if notice := unrestored_notice(host.name, await read_facts(host)):
        raise NotRestored(notice)
    directory = await host.directory()
    listed = await host.run(f"directory={quote(directory)}\n{_LIST}", timeout=1800, label=f"list {directory}")
    records = listed.stdout.split("\0")
    items = [Kept(it[2], 1024 * int(it[1] or 0)) for text in records if (it := re.fullmatch(r"(?s)(\d*) (/.*)", text))]
    links = [text.removeprefix("link ") for text in records if text.startswith("link ")]
    return Belongings(directory if "directory" in records else None, items, links)


async def remove_kept(host: Host, belongings: Belongings) -> str | None:
    """Refuses a host that is in use. Gives a note if labctl's directory had to stay."""
    directory = belongings.directory
    if directory is None:
        return None
    removal = " && ".join(
        [
            quote("rm", "-rf", "--", *(item.path for item in belongings.items)),
            quote("rm", "-f", "--", *belongings.links),
        ]
    )
    folders = [f"{directory}/{name}" for name in ("data", "programs", "run", "elsewhere")]
    async with host_lock(host, holder_name("clean")):
        result = await host.run(removal, check=False, timeout=3600)
        if result.status:
            raise HostError(f"{host.name}: not all could be removed: {last_lines(result.stderr, 1)}")
        stays = (await host.run(f"{quote('rmdir', *folders)}; {quote('rmdir', directory)}", check=False)).status
    return f"{directory} stays, since it holds files that are not labctl's, or can't be removed" if stays else None
