"""labctl's keys: loading them, and removing them, without touching any other."""

from typing import Callable, Iterator

from .protocol import Client, Failure

PREFIX = b"labctl:kv:"
KEY = PREFIX + b"%010d"
MARKER = PREFIX + b"loaded"
"""Holds how many keys are labctl's. It is written before them and removed after them."""

_MARKER_TEXT = b"keys that labctl may overwrite and remove: "
_BATCH = 500


def memory_needed(keys: int, value_size: int) -> int:
    """An upper estimate: the allocator rounds up by as much as a quarter."""
    return keys * (value_size + 100) * 5 // 4


def value_of(size: int) -> bytes:
    return b"v" * size


def _batches(count: int, size: int, progress: Callable[[float], None]) -> "Iterator[list[bytes]]":
    for first in range(0, count, size):
        progress(first / count)
        yield [KEY % number for number in range(first, min(first + size, count))]


def _foreign() -> Failure:
    return Failure(f"the server holds keys under {PREFIX.decode()} that labctl didn't create; move or remove them")


def remove(client: Client, progress: Callable[[float], None]) -> None:
    """Removes the keys that the marker vouches for, if there is one."""
    marker = client.call(b"GET", MARKER)
    if marker is None:
        return
    if not marker.startswith(_MARKER_TEXT) or not marker[len(_MARKER_TEXT) :].isdigit():
        raise _foreign()
    for batch in _batches(int(marker[len(_MARKER_TEXT) :]), _BATCH, progress):
        client.call(b"DEL", *batch)
    client.call(b"DEL", MARKER)


def check(client: Client, count: int, value_size: int, progress: Callable[[float], None]) -> None:
    """Refuses a load that would overwrite someone's keys, or make the server evict them."""
    remove(client, progress)
    info = client.info()
    if info.get("cluster_enabled") == "1":
        raise Failure("the server is part of a cluster, which kv doesn't support; name a standalone one")
    limit, used, needed = int(info.get("maxmemory", 0)), int(info["used_memory"]), memory_needed(count, value_size)
    if limit and used + needed > limit:
        raise Failure(
            f"the keys need about {needed / 2**20:.1f} MB, and the server's maxmemory leaves "
            f"{max(0, limit - used) / 2**20:.1f} MB; lower `keys` or `value_size`"
        )
    if "db0" in info and any(client.call(b"EXISTS", *batch) for batch in _batches(count, _BATCH, progress)):
        raise _foreign()


def load(client: Client, count: int, value_size: int, progress: Callable[[float], None]) -> None:
    client.call(b"SET", MARKER, b"%s%d" % (_MARKER_TEXT, count))
    value = value_of(value_size)
    for batch in _batches(count, max(1, min(_BATCH, 2**20 // value_size)), progress):
        client.call(b"MSET", *(word for key in batch for word in (key, value)))
