"""What the user is told before labctl changes a host. The CLI and the TUI draw the same blocks."""

from collections.abc import Sequence
from dataclasses import replace

from labctl.analysis.host_groups import MANY_HOSTS
from labctl.experiment.plan.build import Plan
from labctl.experiment.plan.host_plan import HostPlan
from labctl.model.facts import Facts
from labctl.recipe.model import Recipe
from labctl.reports.blocks import Block, Line, Lines
from labctl.text import pluralise
from labctl.toggles.boot.loaders import LOADERS
from labctl.toggles.cmdline import marker_in
from labctl.toggles.plans import VIA_HOST, ChangePlan
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.restore.record import is_unrestored, record_of
from labctl.toggles.runtime.interrupts import IRQBALANCE
from labctl.units import format_duration

_HUNG_BOOT = Line("A boot that hangs needs a console or a power switch.", indent=1)


def experiment_consent(plan: Plan) -> list[Block]:
    """Return what the user agrees to by starting an experiment. It is empty if no consent is needed.

    Among many hosts, those that are changed alike share their lines. Every host is still named.
    """
    groups: dict[object, list[HostPlan]] = {}
    for host in plan.hosts:
        if host.needs_consent:
            key = tuple(_host_lines("", host, in_use=[])) if len(plan.hosts) > MANY_HOSTS else host.host
            groups.setdefault(key, []).append(host)
    lines = [line for hosts in groups.values() for line in _group_lines(hosts)]
    return [Lines(lines + _rolling_lines(plan.recipe))] if lines else []


def apply_consent(host_name: str, changes: ChangePlan, preflight: Preflight) -> list[Block]:
    """Return what the user agrees to by applying these changes to one host."""
    if not changes.changes_host:
        return [Lines([Line(f"No setting of {host_name} will be changed.")])]
    return [Lines(_change_lines(host_name, changes, preflight, _in_use_lines(preflight, reboots=changes.reboots)))]


def restore_consent(
    host_name: str, facts: Facts, preflight: Preflight, undrain_commands: Sequence[str] = ()
) -> list[Block]:
    """Return what the user agrees to by restoring a host, and then undraining it with these commands."""
    lines = _restore_lines(host_name, facts, preflight) if is_unrestored(facts) else []
    for command in undrain_commands:
        lines.append(Line(f"{host_name} is still drained. To undrain it, this machine will run: {command}", "warning"))
    return [Lines(lines)]


def _group_lines(hosts: Sequence[HostPlan]) -> list[Line]:
    """Return the consent for hosts that are changed alike. Who is using them may differ, and is said for each."""
    names_by_line: dict[Line, list[str]] = {}
    for host in hosts:
        for line in _in_use_lines(host.inspection.preflight, reboots=host.changes.reboots):
            names_by_line.setdefault(line, []).append(host.host)
    in_use = []
    idle_lines = _in_use_lines(Preflight(users_checked=True), reboots=False)
    for line, names in names_by_line.items():
        if len(names) == len(hosts):
            in_use.append(line)
        elif line not in idle_lines:
            in_use.append(replace(line, text=f"On {', '.join(names)}: {line.text}"))
    if len(hosts) == 1:
        return _host_lines(hosts[0].host, hosts[0], in_use)
    headline, *details = _host_lines(f"each of {len(hosts):,} hosts", hosts[0], in_use)
    return [headline, Line(f"They are: {', '.join(host.host for host in hosts)}.", indent=1), *details]


def _host_lines(subject: str, host: HostPlan, in_use: Sequence[Line]) -> list[Line]:
    lines = _change_lines(subject, host.changes, host.inspection.preflight, in_use) if host.changes.changes_host else []
    for action in host.host_wide:
        lines.append(Line(f"On {subject}, labctl {action}, which slows everything else there.", "warning"))
    return lines


def _rolling_lines(recipe: Recipe) -> list[Line]:
    """Return the limit on changed hosts, and the hooks that will run."""
    lines = []
    if recipe.max_changed:
        lines.append(Line(f"At most {pluralise(recipe.max_changed, 'host')} will be changed at a time."))
    if hooks := recipe.hooks:
        lines.append(Line(f"For each host, this machine will run these in {hooks.folder}:", "warning"))
        if hooks.drain:
            lines.append(Line(f"drain, before its first change: {hooks.drain}", indent=1))
        lines.append(Line(f"undrain, after its verified restore: {hooks.undrain}", indent=1))
    return lines


def _restore_lines(host_name: str, facts: Facts, preflight: Preflight) -> list[Line]:
    record = record_of(facts)
    reboots = bool(marker_in(facts.cmdline))
    change = f"the change by {record.owner}" if record else "labctl's change"
    lines = [_headline(host_name, f"to undo {change}", reboots=reboots), *_in_use_lines(preflight, reboots=reboots)]
    if reboots:
        lines.append(_HUNG_BOOT)
    return lines


def _change_lines(host_name: str, changes: ChangePlan, preflight: Preflight, in_use: Sequence[Line]) -> list[Line]:
    toggles = dict.fromkeys(
        str(toggle)
        for profile in changes.profiles
        for toggle in profile.toggles
        if toggle.outcome == "changes" and toggle.via in VIA_HOST
    )
    lines = [_headline(host_name, f"for: {', '.join(toggles)}", reboots=changes.reboots)]
    lines += _exposure_lines(changes)
    lines += _command_lines(preflight, changes)
    lines += in_use
    if changes.reboots:
        lines += [_one_time_boot_line(preflight), _HUNG_BOOT]
    timeout = format_duration(changes.lease_s)
    undoes = "reboots to undo the change" if changes.reboots else "undoes the change"
    lines.append(Line(f"Lease: after {timeout} with no contact from labctl, the host {undoes} by itself.", indent=1))
    return lines


def _command_lines(preflight: Preflight, changes: ChangePlan) -> list[Line]:
    """Return the commands of the custom toggles, and whether irqbalance will be stopped."""
    lines = []
    for write in preflight.extra_settings:
        if write.path == IRQBALANCE and write.value == "running" and write.setting in changes.written_settings:
            lines.append(Line("irqbalance is stopped while a profile sets irq.", indent=1))
        if write.commands and write.setting.startswith("custom."):
            user = "root" if write.commands.uid == 0 else "the login user"
            lines.append(Line(f"For {write.setting}, now {write.value}, it runs these as {user}:", "warning", indent=1))
            for purpose, command in (("read", write.commands.read), ("write", write.commands.write)):
                lines += [Line(f"{purpose}: {text}", indent=2) for text in command.splitlines()]
    return lines


def _exposure_lines(changes: ChangePlan) -> list[Line]:
    """Return every vulnerability that a report could say a profile exposes, whichever profile is the baseline."""
    profiles = changes.profiles
    lines = []
    exposed = dict.fromkeys(name for profile in profiles for name in profile.exposes)
    if exposed:
        lines.append(Line(f"Meanwhile it is open to: {', '.join(exposed)}.", "danger", indent=1))
    closed = dict.fromkeys(name for profile in profiles for name in profile.closes if name not in exposed)
    if closed and len(profiles) > 1:
        lines.append(Line(f"Some profiles close what it is open to now: {', '.join(closed)}.", indent=1))
    if any(toggle.name == "kernel" for profile in profiles for toggle in profile.changing_toggles):
        lines.append(Line("Another kernel may lack some mitigations; labctl sees that only once it runs.", indent=1))
    return lines


def _headline(host_name: str, purpose: str, *, reboots: bool) -> Line:
    action = "REBOOT" if reboots else "change the kernel settings of"
    return Line(f"This will {action} {host_name}, as root, {purpose}.", "danger" if reboots else "warning")


def _one_time_boot_line(preflight: Preflight) -> Line:
    loader = preflight.boot and preflight.boot.loader
    through = f" through {LOADERS[loader].title}" if loader else ""
    return Line(f"Each reboot is a one-time boot{through}. If it fails, the host starts its default entry.", indent=1)


def _in_use_lines(preflight: Preflight, *, reboots: bool) -> list[Line]:
    """Return who and what would notice the change. It is empty if the host was not asked."""
    if not preflight.users_checked:
        return []
    consequence = ", which a reboot stops" if reboots and preflight.databases else ""
    return [
        Line(f"Logged in: {', '.join(preflight.users) or 'no one'}.", indent=1),
        Line(f"Databases running: {', '.join(preflight.databases) or 'none'}{consequence}.", indent=1),
    ]
