"""Reasons not to change a host at all, and warnings to give before rebooting it."""

from labctl.model.facts import Facts
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.cmdline import MAX_LINE_BYTES, CommandLine, describe_difference
from labctl.toggles.plans import ChangePlan
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore.record import unrestored_notice


def host_refusals(facts: Facts, preflight: Preflight, changes: ChangePlan) -> list[str]:
    """Return the reasons why labctl won't apply a plan to this host. Each is meant to follow the host's name."""
    if notice := unrestored_notice(None, facts):
        return [notice]
    if not changes.changes_host:
        return []
    if facts.container == "wsl":
        return ["it is WSL, whose kernel is configured from Windows; only process toggles work there"]
    if facts.container:
        return [f"it is a container ({facts.container}) and has no kernel of its own; name the machine that runs it"]
    if changes.reboots and preflight.is_controller:
        return ["boot toggles would reboot the machine that labctl runs on; run labctl elsewhere, with -H for this one"]
    if preflight.root_problem:
        return [preflight.root_problem]
    return _boot_refusals(preflight, changes) if changes.reboots else []


def _boot_refusals(preflight: Preflight, changes: ChangePlan) -> list[str]:
    boot = preflight.boot
    if boot and not boot.loader:
        return [f"there is no safe way to boot it once with other kernel parameters: {boot.fallback_reason}"]
    refusals = []
    for plan in changes.profiles:
        line = CommandLine.parse(plan.cmdline)
        if len(str(line).encode()) > MAX_LINE_BYTES:
            refusals.append(f"the command line of {plan.name} is over {MAX_LINE_BYTES:,} bytes; use fewer parameters")
        if not boot or not boot.loader:
            continue
        if plan.target.kernel not in boot.kernels:
            refusals.append(
                f"the running kernel, {plan.target.kernel}, is no longer installed; "
                "reboot the host first, or give a kernel toggle"
            )
        loader = LOADERS[boot.loader]
        for argument in line.all_arguments:
            if not loader.can_pass(argument, new=argument in plan.added):
                refusals.append(
                    f"{loader.title} would alter the kernel parameter {argument}; "
                    "leave it out, or set LABCTL_BOOT=kexec"
                )
                break
    return list(dict.fromkeys(refusals))


def boot_warnings(facts: Facts, preflight: Preflight) -> list[str]:
    """Return what the user should know before labctl reboots this host."""
    warnings = []
    if facts.cmdline is None:
        warnings.append("the kernel command line is unknown, so the plan shows only the parameters to be added")
    if preflight.package_manager:
        warnings.append(f"{preflight.package_manager} is running; labctl waits for it before it reboots")
    boot = preflight.boot
    if not boot or not boot.loader:
        return warnings
    if boot.fallback_reason:
        warnings.append(f"it will be booted by kexec, which skips the firmware, because {boot.fallback_reason}")
    if boot.default_kernel and boot.default_kernel != facts.kernel:
        warnings.append(
            f"its default kernel is {boot.default_kernel}, but it is running {facts.kernel}; "
            f"the profiles use the running kernel, and the last reboot starts {boot.default_kernel}"
        )
    if boot.default_cmdline is not None:
        change = describe_difference(CommandLine.parse(facts.cmdline), CommandLine.parse(boot.default_cmdline))
        if change:
            warnings.append(
                f"its default entry has other kernel parameters; after the last reboot it will run {change}"
            )
    return warnings
