"""Reading the values of `--threat`."""

from collections.abc import Sequence

from labctl.errors import InputError
from labctl.files import fold_key
from labctl.text import suggestion
from labctl.toggles.catalogue.parameters import ATTACK_VECTORS

_USERS = ("user_kernel", "user_user")
_GUESTS = ("guest_host", "guest_guest")
_VECTORS_BY_THREAT: dict[str, tuple[str, ...]] = {
    **{vector: (vector,) for vector in ATTACK_VECTORS},
    # The kernel maps all memory, so whoever can read the kernel can read the other processes or guests.
    "user_user": _USERS,
    "guest_guest": _GUESTS,
    "users": _USERS,
    "guests": _GUESTS,
    "none": (),
}


def parse_threats(names: Sequence[str]) -> tuple[str, ...]:
    """Return the attack vectors that a host must resist: all five if no threat is named, and none for `none`."""
    threats = [fold_key(part.strip()) for name in names for part in name.split(",")]
    for threat in threats:
        if threat not in _VECTORS_BY_THREAT:
            raise InputError(f"--threat can't be {threat!r}; {suggestion(threat, _VECTORS_BY_THREAT)}")
    if "none" in threats and set(threats) != {"none"}:
        raise InputError("--threat none contradicts the other threats; give either none or the threats to resist")
    vectors = {vector for threat in threats or ATTACK_VECTORS for vector in _VECTORS_BY_THREAT[threat]}
    return tuple(vector for vector in ATTACK_VECTORS if vector in vectors)
