"""The kernel's account of each CPU vulnerability."""

from dataclasses import dataclass
from typing import Literal

State = Literal["vulnerable", "partial", "unknown", "mitigated", "not_affected"]
WORST_FIRST: tuple[State, ...] = ("vulnerable", "partial", "unknown", "mitigated", "not_affected")


@dataclass(frozen=True)
class Vulnerability:
    state: State
    text: str


def classify(text: str) -> State:
    """The state that a file in `/sys/devices/system/cpu/vulnerabilities` describes. Letter case varies by kernel."""
    words = text.strip().lower().removeprefix("kvm: ")
    if words == "not affected":
        return "not_affected"
    if words.startswith(("vulnerable", "processor vulnerable")):
        return "vulnerable"
    if not words.startswith("mitigation"):
        return "unknown"
    # Doing without AVX is a whole remedy for GDS, microcode or not.
    lacks_microcode = "no microcode" in words and "avx disabled" not in words
    return "partial" if "vulnerable" in words or "but not bhb" in words or lacks_microcode else "mitigated"
