"""Checking that a host is still the machine, and in the state, that an experiment began with."""

from labctl.errors import HostError
from labctl.model.facts import FactChange, Facts, diff
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore.record import is_unrestored
from labctl.toggles.runtime.settings import setting_mismatches

_MACHINE_FACTS = ("machine_id", "arch", "model", "microcode", "firmware")
_STATE_FACTS = ("kernel", "cpus", "smt", "governor", "turbo", "thp", "hugepages", "kernel_parameters")
_MOST_CHANGES_SHOWN = 4


def check_host_unchanged(host: str, found: Facts, now: Facts) -> None:
    """Raise HostError if the host differs from how the experiment found it.

    While labctl's restore record is on the host, labctl itself has changed the state, so only the machine is compared.
    """
    changes = diff(found, now, _MACHINE_FACTS)
    if not is_unrestored(now):
        changes += diff(found, now, _STATE_FACTS)
        changes += [
            change
            for change in diff(found, now, ["vulnerability_states"])
            # The status of itlb_multihit depends on whether the KVM module happens to be loaded.
            if change.before is not None and change.name != "itlb_multihit"
        ]
    _refuse_changes(host, [_describe(change) for change in changes])


def check_extra_settings_unchanged(host: str, found: Preflight, now: Preflight) -> None:
    """Raise HostError if a sysctl or another extra setting of a restored host is not as the experiment found it.

    Going on would later restore it to the old value.
    """
    values = {write.path: write.value for write in now.extra_settings}
    _refuse_changes(host, setting_mismatches(found.extra_settings, values, required=False))


def _refuse_changes(host: str, changes: list[str]) -> None:
    if changes:
        shown = "; ".join(changes[:_MOST_CHANGES_SHOWN])
        raise HostError(
            f"{host} has changed since the experiment began: {shown}. "
            "New runs would not be comparable; undo that change, or start again with `labctl replay`"
        )


def _describe(change: FactChange) -> str:
    if change.name == "kernel_parameters":
        return f"the command line was {change.before!r}, is {change.after!r}"
    return f"{change.name} was {change.before}, is {change.after}"
