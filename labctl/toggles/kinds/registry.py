"""The list of the kinds of toggle, and finding the one for a name."""

from collections.abc import Mapping

from labctl.toggles.kinds.base import ProfileDraft, Toggle, ToggleKind
from labctl.toggles.kinds.boot.kind import BootKind
from labctl.toggles.kinds.case import ServerToggles, WorkloadToggles
from labctl.toggles.kinds.debugfs import DebugfsKind
from labctl.toggles.kinds.delay import DelayKind
from labctl.toggles.kinds.extra import CustomKind, SysctlKind
from labctl.toggles.kinds.irq import IrqKind
from labctl.toggles.kinds.process import ProcessKind
from labctl.toggles.kinds.runtime import RuntimeKind
from labctl.toggles.plans import VIA_HOST

KINDS: tuple[ToggleKind, ...] = (
    BootKind(),
    DebugfsKind(),
    RuntimeKind(),
    SysctlKind(),
    IrqKind(),
    CustomKind(),
    DelayKind(),
    ProcessKind(),
    ServerToggles(),
    WorkloadToggles(),
)
"""In the order in which they are planned and take effect, which is also from the most to the least disruptive."""

CHEAPEST_FIRST = tuple(reversed(KINDS))

TOGGLES: Mapping[str, Toggle] = {name: toggle for kind in CHEAPEST_FIRST for name, toggle in kind.toggles.items()}
"""All toggles with a fixed name, in the order of the manual."""


def find_toggle(name: str) -> tuple[ToggleKind, Toggle] | None:
    """Return the toggle for a name as a user wrote it, with the kind that defines it. Return None if it is unknown."""
    for kind in KINDS:
        if toggle := kind.find(name):
            return kind, toggle
    return None


def kind_for(name: str, draft: ProfileDraft) -> ToggleKind:
    """Return the cheapest kind that can apply a known toggle for the draft's host and profile."""
    return next(kind for kind in CHEAPEST_FIRST if kind.handles(name, draft))


def leaves_host_alone(name: str) -> bool:
    """Return True if the toggle applies only to a server or a workload that labctl starts."""
    return any(kind.via not in VIA_HOST and kind.find(name) for kind in KINDS)
