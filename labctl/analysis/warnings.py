"""What bears on the figures: warnings about this data, and notes on how it was got."""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from labctl.analysis import stats
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.wording import join_names, percent
from labctl.model.results import Run
from labctl.text import pluralise
from labctl.units import format_size

GUEST = "these figures leave out its hypervisor's mitigations, which can't be seen or switched from inside"
IMPORTED = "Imported runs are unverified: labctl did not see the host's state while they were measured."

_ODD_SHARE, _ODD_DEVIATIONS, _FEWEST_FOR_ODD = 0.1, 5, 5
_MAD_TO_DEVIATION = 1.4826
_MANY_CASES = 3


def warnings(summary: Summary) -> list[str]:
    own = [IMPORTED] if summary.experiment.imported else []
    return [*own, *summary.experiment.warnings, *_by_host(summary, map(_host_warnings, summary.hosts))]


def notes(summary: Summary) -> list[str]:
    found = _by_host(summary, map(_host_notes, summary.hosts))
    cases = len({(it.host, it.case) for it in summary.comparisons if it.headline and it.low is not None})
    if cases >= _MANY_CASES:
        found.append(
            f"Each of the {cases} cases is a question of its own, with a {stats.ALPHA:.0%} risk: if nothing differed, "
            f"expect about {cases * stats.ALPHA:.2g} false verdicts among them."
        )
    return found


def outliers(host: HostSummary) -> list[tuple[Run, float]]:
    """Those far from the others of their case and profile, each with its ratio to their median."""
    found = []
    for runs in (runs for profiles in host.counted.values() for runs in profiles.values()):
        usable = [run for run in runs if run.headline in run.metrics and run.metrics[run.headline].value > 0]
        if len(usable) >= _FEWEST_FOR_ODD:
            logs = [math.log(run.metrics[run.headline].value) for run in usable]
            centre = statistics.median(logs)
            spread = _MAD_TO_DEVIATION * statistics.median(abs(it - centre) for it in logs)
            far = max(math.log1p(_ODD_SHARE), _ODD_DEVIATIONS * spread)
            found += [
                (run, math.exp(it - centre)) for run, it in zip(usable, logs, strict=True) if abs(it - centre) > far
            ]
    return found


def _by_host(summary: Summary, texts: Iterable[Iterable[str]]) -> list[str]:
    """Hosts that share a line are named together, and not at all where it is true of every one."""
    hosts: dict[str, list[str]] = defaultdict(list)
    for host, own in zip(summary.hosts, texts, strict=True):
        for text in dict.fromkeys(own):
            hosts[text].append(host.name)
    return [
        text if len(names) == len(summary.hosts) else f"{join_names(names)}: {text}" for text, names in hosts.items()
    ]


def _host_warnings(host: HostSummary) -> Iterator[str]:
    yield from host.record.warnings
    yield from _left_out(host)
    if host.record.status != "running":
        yield from _gaps(host)
    if any(not it.paired for it in host.headlines):
        yield "The runs were not interleaved in rounds, so drift can't be told from effect."
    for texts in _alike((text, run) for run in host.runs if run.status == "ok" for text in run.warnings):
        yield f"In {_which([run for _, run in texts], host)}: {texts[0][0]}"
    if odd := outliers(host):
        shown = [f"{_name(run, host)} ({percent(abs(it - 1))} {'above' if it > 1 else 'below'})" for run, it in odd]
        yield f"{pluralise(len(odd), 'odd run')}, far from the profile's median but kept: {join_names(shown, 4)}."
    for profile, state in host.states.items():
        if state.unverified:
            yield f"{profile}: {join_names(state.unverified)} is unverified: its effect can't be seen on this host."


def _left_out(host: HostSummary) -> Iterator[str]:
    for errors in _alike((run.error or "no cause is known", run) for run in host.runs if run.status == "failed"):
        runs = [run for _, run in errors]
        which = f" ({_name(runs[0], host)})" if len(runs) == 1 else ""
        yield f"Left out: {pluralise(len(runs), 'failed run')}{which}: {errors[0][0]}"
    kept = sum(len(runs) for profiles in host.counted.values() for runs in profiles.values())
    if superseded := sum(run.status != "failed" for run in host.runs) - kept:
        yield f"Left out: {pluralise(superseded, 'superseded run')}, of a round that was cut and run again whole."


def _gaps(host: HostSummary) -> Iterator[str]:
    if lacking := [case for case, profiles in host.counted.items() if host.baseline not in profiles]:
        yield f"No comparison for {join_names(lacking)}: it has no run under the baseline, {host.baseline}."
    compared = {(it.case, it.profile) for it in host.headlines}
    for profile in host.profiles[1:]:
        cases = [case for case in host.counted if case not in lacking and (case, profile) not in compared]
        if cases:
            yield f"No comparison for {profile} in {join_names(cases)}: it has no figure to set against the baseline's."


def _alike(texts: Iterable[tuple[str, Run]]) -> list[list[tuple[str, Run]]]:
    """Grouped where only their figures differ."""
    groups: dict[str, list[tuple[str, Run]]] = defaultdict(list)
    for text, run in texts:
        groups[re.sub(r"\d[\d.,]*", "", text)].append((text, run))
    return list(groups.values())


def _which(runs: Sequence[Run], host: HostSummary) -> str:
    if len(runs) == 1:
        return _name(runs[0], host)
    cases, profiles = {run.case for run in runs}, {run.profile for run in runs}
    of = f", all of {runs[0].case}" if len(cases) == 1 < len(host.counted) else ""
    under = f", all under {runs[0].profile}" if len(profiles) == 1 < len(host.profiles) else ""
    return f"{len(runs)} of {len(host.runs)} runs{of}{under}"


def _name(run: Run, host: HostSummary) -> str:
    case = f"{run.case}, " if len(host.counted) != 1 else ""
    return f"{case}{run.profile}" + ("" if run.round is None else f", round {run.round}")


def _host_notes(host: HostSummary) -> Iterator[str]:
    for profile in host.profiles if not host.experiment.imported else ():
        if toggles := toggles_in_words(host, profile):
            yield f"{profile}: {toggles}."
    firsts = [host.first_run(case) for case in host.counted]
    if firsts and host.guest:
        yield f"This is a guest: {GUEST}."
    loaded = any(run.kind in ("pgbench", "kv") for run in firsts)
    if load_host := host.experiment.recipe.get("load_host"):
        yield f"The load came from {load_host}, whose settings were not changed."
    elif loaded and not host.experiment.imported and _changes_host(host):
        yield "The load generator ran on the same host, so it paid for the mitigations too."
    elif loaded and not host.experiment.imported:
        yield "The load generator ran on the same host: it pays for the host's mitigations too, but was not hardened."
    if disk := host.record.plan.get("storage"):
        yield f"Data in {disk['path']}, on {disk['device']} with {format_size(disk['free_bytes'])} free."


def _changes_host(host: HostSummary) -> bool:
    return any(not name.startswith("process_") for it in host.record.profiles for name in it.toggles)


def toggles_in_words(host: HostSummary, profile: str) -> str:
    """Those in effect, and those that were dropped or changed nothing. Empty where there is nothing to tell."""
    state, planned = host.states.get(profile), host.planned(profile).get("toggles", ())
    if not state:
        return ""
    idle = [it["name"] for it in planned if it["outcome"] == "no_effect"]
    working = [state.toggle_words(name) for name in state.toggles if name not in idle]
    parts = [f"{' '.join(working)} in effect"] if working else []
    for it in planned:
        if it["outcome"] != "changes":
            fate = "dropped as unsupported" if it["outcome"] == "unsupported" else "had no effect"
            parts.append(f"{it['name']}={it['value']} {fate}" + (f" ({it['reason']})" if it["reason"] else ""))
    return "; ".join(parts)
