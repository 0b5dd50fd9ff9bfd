"""Finding out how a host boots, and choosing a safe way to boot it once."""

import os
from dataclasses import replace

from labctl.errors import InputError
from labctl.hosts.facts.read import split_files
from labctl.hosts.host import Host
from labctl.model.facts import Facts
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.boot.loaders.base import ProbeOutput, loader_script
from labctl.toggles.preflight_result import BootSetup


async def probe_boot(host: Host, *, check_attack_vectors: bool) -> ProbeOutput:
    """Read the host's boot configuration as root, without changing it."""
    script = loader_script("probe.sh", CHECK_ATTACK_VECTORS="yes" if check_attack_vectors else "no")
    return split_files(await host.output(script, root=True, label="read the boot loader's configuration"))


def choose_boot_setup(probe: ProbeOutput, facts: Facts) -> BootSetup:
    """Return the setup for the host's own boot loader if that is safe, else for kexec, else one with no loader.

    `LABCTL_BOOT` can insist on the boot loader or on kexec.
    """
    choice = os.environ.get("LABCTL_BOOT", "").lower() or "auto"
    if choice not in ("auto", "loader", "kexec"):
        raise InputError(f"LABCTL_BOOT can't be {choice!r}; choose from auto, loader, kexec")
    if "@systemd" not in probe:
        return BootSetup(fallback_reason="it doesn't run systemd, without which the lease can't rescue a boot")

    own_setup, loader_problem = _own_loader(probe, facts)
    own_setup = replace(own_setup, dracut="@dracut" in probe)
    if choice == "kexec":
        fallback_reason = "LABCTL_BOOT says so"
    elif loader_problem:
        fallback_reason = loader_problem
    else:
        return own_setup

    kexec = LOADERS["kexec"]
    kexec_problem = "LABCTL_BOOT rules out kexec" if choice == "loader" else kexec.unsupported_reason(probe)
    if kexec_problem and choice == "kexec":
        return BootSetup(fallback_reason=kexec_problem)
    if kexec_problem:
        return BootSetup(fallback_reason=f"{loader_problem}, and {kexec_problem}")
    # The default entry is still that of the host's own boot loader, which makes the boot that restores the host.
    kexec_setup = kexec.setup(probe)
    return replace(
        own_setup,
        loader="kexec",
        fallback_reason=fallback_reason,
        kernels=kexec_setup.kernels,
        details=kexec_setup.details,
    )


def _own_loader(probe: ProbeOutput, facts: Facts) -> tuple[BootSetup, str | None]:
    """Return the setup for the boot loader that started the host, and the reason if it can't be used."""
    for name, loader in LOADERS.items():
        if loader.in_use(probe, facts.cmdline or ""):
            setup = replace(loader.setup(probe), loader=name)
            problem = loader.unsupported_reason(probe)
            if not problem and not setup.kernels:
                problem = f"{loader.title} has no entry for a Linux kernel that labctl can copy"
            return setup, problem
    return BootSetup(), "it was not started by GRUB 2 or systemd-boot"
