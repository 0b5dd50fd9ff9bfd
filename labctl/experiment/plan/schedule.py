"""The order in which profiles are measured."""

import hashlib
import secrets
from collections.abc import Sequence


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def profile_order(profiles: Sequence[str], round: int, seed: int, position: int = 0) -> list[str]:
    """Odd rounds are shuffled, and each even one reverses the round before, so that steady drift cancels.

    `position` is the host's place in the experiment, which gives each host a schedule of its own. The shuffle is a
    sort by hash, because `random.shuffle` is not promised to stay the same from one Python to the next.
    """
    pair = (round + 1) // 2
    places = sorted(
        range(len(profiles)), key=lambda it: hashlib.sha256(f"{seed} {position} {pair} {it}".encode()).digest()
    )
    return [profiles[place] for place in (places if round % 2 else reversed(places))]
