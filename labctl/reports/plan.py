"""The plan of an experiment, or of `apply`, as blocks that the CLI and the TUI both draw."""

from dataclasses import replace

from labctl.analysis.warnings import merge_by_host
from labctl.experiment.plan.build import Plan
from labctl.experiment.plan.host_plan import HostPlan
from labctl.hosts.facts.warnings import host_warnings
from labctl.recipe.model import Recipe
from labctl.reports.blocks import Block, Line, Lines, Tone
from labctl.text import pluralise
from labctl.toggles.plans import ChangePlan, ProfilePlan, TogglePlan
from labctl.units import format_duration, format_size

_MAX_CASES_SHOWN = 8


def plan_blocks(plan: Plan, *, title: bool = True) -> list[Block]:
    """Return what an experiment would do, without its warnings and refusals. Hosts with the same plan share a block.

    Without `title`, the recipe's name and description are left out.
    """
    blocks: list[Block] = [Lines(_recipe_lines(plan.recipe, title) + ([Line(plan.note)] if plan.note else []))]
    hosts_by_plan: dict[tuple[str, tuple[Line, ...]], list[str]] = {}
    for host in plan.hosts:
        hosts_by_plan.setdefault((_estimate(host), tuple(_host_lines(plan, host))), []).append(host.host)
    for (estimate, lines), names in hosts_by_plan.items():
        blocks.append(Lines([Line(f"{', '.join(names)}: {estimate}", "answer"), *lines]))
    if plan.turns > 1:
        limit, total = plan.recipe.max_changed, format_duration(plan.estimate_s)
        blocks.append(Lines([Line(f"With --max-changed {limit}, the hosts take about {total} in all.", "answer")]))
    return blocks


def plan_warnings(plan: Plan, *, advice: bool) -> list[str]:
    """Return a plan's warnings, with one line for all hosts that share one.

    `advice` adds those about the hosts themselves, as `labctl inspect` shows them.
    """
    by_host = {host.host: list(host.warnings) for host in plan.hosts}
    if advice:
        for host in plan.hosts:
            by_host[host.host] += host_warnings(host.inspection.facts)
    return [*merge_by_host(by_host, always_name=True), *plan.warnings]


def change_blocks(changes: ChangePlan) -> list[Block]:
    """Return what `apply` would do, without its warnings and refusals."""
    lines = _profile_lines(changes.profiles[0], skip_unsupported=False)
    if changes.reboots:
        lines.append(Line("This takes a reboot, and another to restore the host.", "answer"))
    return [Lines(lines)] if lines else []


def _recipe_lines(recipe: Recipe, title: bool) -> list[Line]:
    lines = []
    if title:
        lines.append(Line(f"{recipe.name}: {recipe.description}" if recipe.description else recipe.name))
    cases = "; ".join(case.name for case in recipe.cases[:_MAX_CASES_SHOWN])
    if len(recipe.cases) > _MAX_CASES_SHOWN:
        cases += f", and {len(recipe.cases) - _MAX_CASES_SHOWN} more"
    lines.append(Line(f"{pluralise(recipe.rounds, 'round')} of {cases}"))
    if recipe.precision is not None:
        target = f"±{recipe.precision * 100:g}%"
        lines.append(Line(f"That is the cap: a host stops sooner once every headline interval is within {target}."))
    if recipe.load_host:
        lines.append(Line(f"The load comes from {recipe.load_host}."))
    return lines


def _estimate(host: HostPlan) -> str:
    reboots = pluralise(host.reboots, "reboot") if host.reboots else "no reboot"
    return f"about {format_duration(host.estimate_s)}, {reboots}"


def _host_lines(plan: Plan, host: HostPlan) -> list[Line]:
    lines = []
    for position, profile in enumerate(host.changes.profiles):
        lines.append(Line(f"{profile.name} (baseline)" if position == 0 else profile.name, indent=1))
        lines += [replace(line, indent=2) for line in _profile_lines(profile, plan.recipe.skip_unsupported)]
    storage, disk_bytes = host.inspection.storage, host.disk_bytes
    if storage and disk_bytes:
        place = f"{storage.path}, on {storage.device} with {format_size(storage.free_bytes)} free"
        lines.append(Line(f"Data: about {format_size(disk_bytes)} in {place}.", indent=1))
    if effects := host.resolvable.values():
        smallest, largest = f"{min(effects):.1%}", f"{max(effects):.1%}"
        span = smallest if smallest == largest else f"{smallest} to {largest}"
        rounds = pluralise(host.rounds, "round")
        lines.append(Line(f"Judging by this host's past noise, {rounds} can resolve about {span}.", indent=1))
    return lines


def _profile_lines(profile: ProfilePlan, skip_unsupported: bool) -> list[Line]:
    lines = [_toggle_line(toggle, skip_unsupported) for toggle in profile.toggles]
    if profile.removed:
        lines.append(Line(f"kernel parameters removed: {' '.join(profile.removed)}"))
    if profile.added:
        lines.append(Line(f"kernel parameters added: {' '.join(profile.added)}"))
    if profile.exposes:
        lines.append(Line(f"exposes the host to: {', '.join(profile.exposes)}", "danger"))
    if profile.closes:
        lines.append(Line(f"protects the host from: {', '.join(profile.closes)}"))
    if profile.same_as:
        lines.append(Line(f"leaves the host in the same state as {profile.same_as}, so it measures noise"))
    return lines


def _toggle_line(toggle: TogglePlan, skip_unsupported: bool) -> Line:
    tone: Tone
    if toggle.outcome == "changes":
        outcome, tone = "changes", "plain"
    elif toggle.outcome == "no_effect":
        outcome, tone = "no effect", "plain"
    elif skip_unsupported:
        outcome, tone = "unsupported, so left out", "warning"
    else:
        outcome, tone = "UNSUPPORTED", "danger"
    via = f" ({toggle.via})" if toggle.via else ""
    reason = f"; {toggle.reason}" if toggle.reason else ""
    return Line(f"{toggle}{via}: {outcome}{reason}", tone)
