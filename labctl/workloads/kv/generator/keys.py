"""Loading and removing labctl's keys, without touching any other key."""

from typing import Callable, Iterator

from .protocol import Client, GeneratorError

PREFIX = b"labctl:kv:"
KEY = PREFIX + b"%010d"
MARKER = PREFIX + b"loaded"
"""The key that says how many keys labctl loaded. It is written before them and removed after them."""

_MARKER_TEXT = b"keys that labctl may overwrite and remove: "
_BATCH_SIZE = 500


def memory_needed(keys: int, value_size: int) -> int:
    """Return an upper estimate of the bytes that the keys take. The allocator rounds up by as much as a quarter."""
    return keys * (value_size + 100) * 5 // 4


def make_value(size: int) -> bytes:
    """Return the value that every key holds."""
    return b"v" * size


def _batches(count: int, size: int, progress: Callable[[float], None]) -> "Iterator[list[bytes]]":
    """Yield the names of `count` keys in lists of `size`, and report the share that is done."""
    for first in range(0, count, size):
        progress(first / count)
        yield [KEY % number for number in range(first, min(first + size, count))]


def _foreign_keys_error() -> GeneratorError:
    return GeneratorError(
        f"the server holds keys under {PREFIX.decode()} that labctl didn't create; move or remove them"
    )


def remove(client: Client, progress: Callable[[float], None]) -> None:
    """Remove the marker, if there is one, and as many keys as it counts."""
    marker = client.call(b"GET", MARKER)
    if marker is None:
        return
    count = marker[len(_MARKER_TEXT) :]
    if not marker.startswith(_MARKER_TEXT) or not count.isdigit():
        raise _foreign_keys_error()
    for batch in _batches(int(count), _BATCH_SIZE, progress):
        client.call(b"DEL", *batch)
    client.call(b"DEL", MARKER)


def check(client: Client, count: int, value_size: int, progress: Callable[[float], None]) -> None:
    """Remove any keys of an earlier run. Raise GeneratorError if loading would overwrite or evict the user's."""
    remove(client, progress)
    info = client.info()
    if info.get("cluster_enabled") == "1":
        raise GeneratorError("the server is part of a cluster, which kv doesn't support; name a standalone one")
    limit, used, needed = int(info.get("maxmemory", 0)), int(info["used_memory"]), memory_needed(count, value_size)
    if limit and used + needed > limit:
        raise GeneratorError(
            f"the keys need about {needed / 2**20:.1f} MB, and the server's maxmemory leaves "
            f"{max(0, limit - used) / 2**20:.1f} MB; lower `keys` or `value_size`"
        )
    if "db0" in info and any(client.call(b"EXISTS", *batch) for batch in _batches(count, _BATCH_SIZE, progress)):
        raise _foreign_keys_error()


def load(client: Client, count: int, value_size: int, progress: Callable[[float], None]) -> None:
    """Write the marker, then the keys, in batches of at most a megabyte."""
    client.call(b"SET", MARKER, b"%s%d" % (_MARKER_TEXT, count))
    value = make_value(value_size)
    for batch in _batches(count, max(1, min(_BATCH_SIZE, 2**20 // value_size)), progress):
        client.call(b"MSET", *(argument for key in batch for argument in (key, value)))
