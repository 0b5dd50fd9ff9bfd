"""The order in which profiles are measured."""

import hashlib
import secrets
from collections.abc import Sequence


def new_seed() -> int:
    """Return a random seed that is short enough to type after `--seed`."""
    return secrets.randbelow(1_000_000)


def profile_order(profiles: Sequence[str], round: int, seed: int, host_index: int = 0) -> list[str]:
    """Return the profiles in the order in which this round measures them.

    Odd rounds are shuffled, and each even round reverses the one before, so that steady drift cancels. `host_index`
    gives each host of an experiment its own order. The shuffle is a sort by hash, because `random.shuffle` may change
    between Python versions, and a stored seed must always give the same order.
    """
    pair = (round + 1) // 2

    def sort_key(index: int) -> bytes:
        return hashlib.sha256(f"{seed} {host_index} {pair} {index}".encode()).digest()

    shuffled = [profiles[index] for index in sorted(range(len(profiles)), key=sort_key)]
    return shuffled if round % 2 else shuffled[::-1]
