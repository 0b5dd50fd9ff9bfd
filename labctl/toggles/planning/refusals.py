"""Reasons not to change a host at all, and things to know before rebooting it."""

from labctl.hosts.facts.read import Facts
from labctl.toggles.boot.cmdline import CommandLine, difference
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.planning.preflight import Preflight
from labctl.toggles.planning.records import ChangePlan
from labctl.toggles.restore.record import unrestored_notice

# The kernel cuts its command line at 2,048 bytes, and the boot loader's words and labctl's own need room.
_LONGEST_LINE = 1800


def host_refusals(facts: Facts, survey: Preflight, changes: ChangePlan) -> list[str]:
    if notice := unrestored_notice(None, facts):
        return [notice]
    if not changes.changes_host:
        return []
    if facts.container == "wsl":
        return ["it is WSL, whose kernel is set up from Windows; only process toggles work there"]
    if facts.container:
        return [f"it is a container ({facts.container}), whose kernel is another machine's; name that machine instead"]
    if changes.reboots and survey.is_controller:
        return ["boot toggles would reboot the machine that labctl runs on; run labctl elsewhere, with -H for this one"]
    if survey.root_problem:
        return [survey.root_problem]
    return _boot_refusals(facts, survey, changes) if changes.reboots else []


def _boot_refusals(facts: Facts, survey: Preflight, changes: ChangePlan) -> list[str]:
    boot = survey.boot
    if boot and not boot.loader:
        return [f"there is no safe way to boot it once with other words: {boot.passed_over}"]
    refusals = []
    for plan in changes.profiles:
        line = CommandLine.parse(plan.cmdline)
        if len(str(line).encode()) > _LONGEST_LINE:
            refusals.append(f"the command line of {plan.name} is over {_LONGEST_LINE:,} bytes; use fewer words")
        if boot and boot.loader:
            loader = LOADERS[boot.loader]
            if plan.target.kernel not in boot.kernels:
                kernel = f"the running kernel, {plan.target.kernel},"
                refusals.append(f"{kernel} is no longer installed; reboot the host first, or give a kernel toggle")
            words = [word for word in line.words + line.for_init if not loader.passes(word, new=word in plan.added)]
            if words:
                refusals.append(
                    f"{loader.title} would alter the word {words[0]}; leave it out, or set LABCTL_BOOT=kexec"
                )
    return list(dict.fromkeys(refusals))


def boot_warnings(facts: Facts, survey: Preflight) -> list[str]:
    warnings = []
    if facts.cmdline is None:
        warnings.append("the command line is unknown, so only the words to be added are shown")
    if survey.package_manager:
        warnings.append(f"{survey.package_manager} is running; labctl waits for it before it reboots")
    boot = survey.boot
    if not boot or not boot.loader:
        return warnings
    if boot.passed_over:
        warnings.append(f"it will be booted by kexec, which skips the firmware, since {boot.passed_over}")
    if boot.default_kernel and boot.default_kernel != facts.kernel:
        warnings.append(
            f"its default kernel is {boot.default_kernel}, not the running {facts.kernel}: "
            f"profiles use the running one, and the last reboot brings it up on {boot.default_kernel}"
        )
    if boot.default_cmdline is not None and (
        words := difference(CommandLine.parse(facts.cmdline), CommandLine.parse(boot.default_cmdline))
    ):
        warnings.append(f"its default entry is not what it is running: after the last reboot it will be {words}")
    return warnings
