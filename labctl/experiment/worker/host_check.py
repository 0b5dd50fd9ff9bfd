"""Whether a host is still the machine, in the state, that an experiment began on."""

from labctl.errors import HostError
from labctl.hosts.facts.read import Facts
from labctl.toggles.restore.record import is_unrestored

_MACHINE = ("machine_id", "arch", "model", "microcode", "firmware")
_STATE = ("kernel", "cpus", "smt", "governor", "turbo", "thp", "hugepages")


def check_host_unchanged(host: str, found: Facts, now: Facts) -> None:
    """While labctl's record is on the host, its state is labctl's doing, and only the machine is compared."""
    before, after = (_marks(facts, state=not is_unrestored(now)) for facts in (found, now))
    if changes := [
        f"{name} was {value}, is {after.get(name)}" for name, value in before.items() if after.get(name) != value
    ]:
        raise HostError(
            f"{host} is not as it was when the experiment began: {'; '.join(changes[:4])}. "
            "Its runs would not be comparable; put that back, or start afresh with `labctl replay`"
        )


def _marks(facts: Facts, *, state: bool) -> dict[str, object]:
    marks = {name: getattr(facts, name) for name in _MACHINE + (_STATE if state else ())}
    if state:
        # The boot loader adds these two, and kexec doesn't.
        words = [word for word in (facts.cmdline or "").split() if not word.startswith(("BOOT_IMAGE=", "initrd="))]
        marks["the command line"] = repr(" ".join(words))
        # What KVM's files say depends on whether its module happens to be loaded.
        marks |= {name: it.state for name, it in facts.vulnerabilities.items() if name != "itlb_multihit"}
    return marks
