"""The three things that `irq` sets: the CPUs of network interrupts, RPS masks, and whether irqbalance runs."""

from collections.abc import Iterable, Mapping

from labctl.hosts.script_files import script_text
from labctl.model.toggle_names import IRQ
from labctl.toggles.plans import SettingCommands, SettingWrite

AFFINITIES = "irq.affinities"
IRQBALANCE = "irq.irqbalance"


def list_interrupts_functions() -> str:
    """Return the shell functions `network_interfaces` and `network_interrupts`."""
    return script_text(__package__, "network_interrupts.sh")


def affinities_write(value: str, *, checked: bool = True) -> SettingWrite:
    """Return the write that moves the network interrupts. `write_affinities.sh` describes the value."""
    read = list_interrupts_functions() + script_text(__package__, "read_affinities.sh")
    write = list_interrupts_functions() + script_text(__package__, "write_affinities.sh")
    return SettingWrite(IRQ, AFFINITIES, value, SettingCommands(read, write, uid=0), checked)


def irqbalance_write(value: str) -> SettingWrite:
    """Return the write that leaves irqbalance `running` or `stopped`."""
    read, write = script_text(__package__, "read_irqbalance.sh"), script_text(__package__, "write_irqbalance.sh")
    return SettingWrite(IRQ, IRQBALANCE, value, SettingCommands(read, write, uid=0))


def read_masks_script() -> str:
    """Return a script that prints the RPS mask of each receive queue as PATH:MASK."""
    loop = """for interface in $(network_interfaces); do grep -sH '' "$interface"/queues/rx-*/rps_cpus; done\n"""
    return list_interrupts_functions() + loop


def irq_as_found(files: Mapping[str, str]) -> list[SettingWrite]:
    """Return the writes that put all three back, in an order in which irqbalance can't disturb them."""
    masks = [SettingWrite(IRQ, path, mask) for path, mask in files.items() if is_rps_mask(path)]
    irqbalance = irqbalance_write(files[IRQBALANCE])
    if irqbalance.value == "running":
        # It moves interrupts as it sees fit, so they can't be expected to stay where they were.
        return [affinities_write(files[AFFINITIES], checked=False), *masks, irqbalance]
    return [irqbalance, affinities_write(files[AFFINITIES]), *masks]


def is_rps_mask(path: str) -> bool:
    """Return True for the file that has the CPUs of a receive queue."""
    return path.endswith("/rps_cpus")


def parse_affinities(text: str) -> list[str]:
    """Return the CPU list of each interrupt, in order, from what `read_affinities.sh` printed."""
    return [word.partition("=")[2] for word in text.split() if "=" in word]


def format_mask(cpus: Iterable[int]) -> str:
    """Return CPUs as the kernel reads a mask: in hexadecimal, with a comma after every 32 bits."""
    digits = f"{sum(1 << cpu for cpu in cpus):x}"
    return ",".join(reversed([digits[max(0, end - 8) : end] for end in range(len(digits), 0, -8)]))


def parse_mask(text: str) -> set[int]:
    """Return the CPUs in a mask."""
    bits = int(text.replace(",", ""), 16)
    return {cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1}
