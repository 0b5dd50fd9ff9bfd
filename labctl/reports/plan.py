"""A plan in words, the same for the terminal and the TUI."""

from labctl.experiment.plan.build import HostPlan, Plan
from labctl.reports.consent import consent_text
from labctl.text import pluralise
from labctl.toggles.planning.records import ProfilePlan
from labctl.units import format_duration, format_size

_OUTCOMES = {"changes": "changes", "no_effect": "no effect", "unsupported": "UNSUPPORTED"}
_MOST_CASES_SHOWN = 8


def plan_text(plan: Plan) -> str:
    """Without its warnings and refusals, which go elsewhere."""
    recipe = plan.recipe
    cases = [case.name for case in recipe.cases]
    more = f", and {len(cases) - _MOST_CASES_SHOWN} more" if cases[_MOST_CASES_SHOWN:] else ""
    lines = [
        f"{recipe.name}: {recipe.description}" if recipe.description else recipe.name,
        f"{pluralise(recipe.rounds, 'round')} of {'; '.join(cases[:_MOST_CASES_SHOWN])}{more}",
    ]
    lines += [f"The load comes from {recipe.load_host}."] if recipe.load_host else []
    alike: dict[tuple[str, ...], list[str]] = {}
    for host in plan.hosts:
        alike.setdefault(tuple(_host_lines(plan, host)), []).append(host.host)
    for (first, *rest), names in alike.items():
        lines += ["", f"{', '.join(names)}: {first}", *rest]
    return "\n".join(lines)


def consent_question(plan: Plan) -> str:
    """What the user agrees to, host by host. Empty where no consent is needed."""
    parts = []
    for host in plan.hosts:
        if host.changes.changes_host:
            parts.append(consent_text(host.host, host.changes, host.inspection.preflight))
        parts += [f"On {host.host}, labctl {deed}, which slows all else that runs there." for deed in host.host_wide]
    return "\n".join(parts)


def _host_lines(plan: Plan, host: HostPlan) -> list[str]:
    reboots = pluralise(host.reboots, "reboot") if host.reboots else "no reboot"
    lines = [f"about {format_duration(host.estimate_s)}, {reboots}"]
    for number, profile in enumerate(host.changes.profiles):
        lines.append(f"  {profile.name}{'' if number else ' (baseline)'}")
        lines += [f"    {line}" for line in profile_lines(profile, plan.recipe.skip_unsupported)]
    if (disk := host.inspection.storage) and (disk_bytes := plan.host_json(host)["disk_bytes"]):
        size = format_size(disk_bytes)
        lines.append(f"  Data: about {size} in {disk.path}, on {disk.device} with {format_size(disk.free_bytes)} free.")
    if effects := sorted(plan.resolvable(host).values()):
        span = " to ".join(dict.fromkeys(f"{it:.1%}" for it in (effects[0], effects[-1])))
        lines.append(f"  Going by this host's past noise, {pluralise(host.rounds, 'round')} can resolve about {span}.")
    return lines


def profile_lines(profile: ProfilePlan, skip_unsupported: bool) -> list[str]:
    lines = []
    for toggle in profile.toggles:
        outcome = (
            "unsupported, so left out"
            if skip_unsupported and toggle.outcome == "unsupported"
            else _OUTCOMES[toggle.outcome]
        )
        way = f" ({toggle.via})" if toggle.via else ""
        lines.append(f"{toggle.name}={toggle.value}{way}: {outcome}{f'; {toggle.reason}' if toggle.reason else ''}")
    lists = {
        "kernel words removed:": " ".join(profile.removed),
        "kernel words added:": " ".join(profile.added),
        "exposes the host to:": ", ".join(profile.exposes),
        "closes:": ", ".join(profile.closes),
    }
    lines += [f"{title} {items}" for title, items in lists.items() if items]
    if profile.same_as:
        lines.append(f"comes to the same state as {profile.same_as}, so it measures noise")
    return lines
