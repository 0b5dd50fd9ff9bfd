"""The kinds of rule that a row of the catalogue can have, beyond its modes and status patterns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labctl.toggles.catalogue.hosts import ALL_HOSTS, HostCondition

SIBLINGS = "siblings"
"""The name of a `Gap` that exists only while SMT is on."""


@dataclass(frozen=True)
class Variant:
    """Columns of a row that have other values on some hosts."""

    hosts: HostCondition
    columns: Mapping[str, Any]


@dataclass(frozen=True)
class Unsupported:
    """Modes that the kernel does not apply, or does not show, on some hosts."""

    modes: tuple[str, ...]
    hosts: HostCondition
    reason: str


@dataclass(frozen=True)
class Override:
    """A rule that the kernel puts this row in `mode` while the row `source` is in one of `source_modes`.

    Where several modes of a row have the same arguments, a rule names the first.
    """

    source: str
    source_modes: tuple[str, ...]
    mode: str
    replaces: tuple[str, ...] = ()
    """The modes of this row that give way. If empty, all do."""
    hosts: HostCondition = ALL_HOSTS
    turns_source_off: bool = False
    """Whether a toggle that turns this row off then turns the source off too. Otherwise it has no effect."""


@dataclass(frozen=True)
class VectorRule:
    """The mode that the kernel chooses when `mitigations=` leaves all of these attack vectors open."""

    vectors: tuple[str, ...]
    mode: str = "off"


@dataclass(frozen=True)
class Gap:
    """A part of a vulnerability that can be open although its mitigation is on."""

    name: str
    """Who can attack, or what. The history stores this name, so it must never change."""
    pattern: str
    """Matches the status text while this part is open."""
    modes: tuple[str, ...] = ()
    """The modes that leave it open. If there are none, the mode makes no difference."""
    source: str = ""
    """The row that `modes` belong to, if that is another one."""
    hosts: HostCondition = ALL_HOSTS
