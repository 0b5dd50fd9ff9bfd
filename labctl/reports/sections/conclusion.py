"""A report's first lines, which answer the question in words, and its last."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence

from labctl.analysis import stats, wording
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.wording import join_names, percent
from labctl.model.results import Comparison
from labctl.reports.blocks import Block, Bullets, Paragraph

ALL_OFF = "all-off"


def title(summary: Summary) -> str:
    experiment = summary.experiment
    if experiment.imported:
        return f"Experiment {experiment.id}: {experiment.name} (imported, unverified)"
    hosts = join_names([host.name for host in summary.hosts], 4)
    return f"Experiment {experiment.id}: {experiment.name} on {hosts} ({experiment.status})"


def status_notices(summary: Summary) -> list[Paragraph]:
    """What must be known before any figure is read."""
    experiment = summary.experiment
    lines = [
        f"{host.host} is NOT restored; run `labctl restore {shlex.quote(host.host)}`."
        for host in experiment.hosts
        if not host.restored and host.status != "running"
    ]
    lines += [
        f"{host.host} failed: {host.error}" for host in experiment.hosts if host.status == "failed" and host.error
    ]
    if summary.provisional:
        reached = max((run.round or 0 for run in summary.runs), default=0)
        where = f" in round {reached} of {experiment.rounds}" if reached and experiment.rounds else ""
        status = next(host.status for host in experiment.hosts if host.status not in ("done", "failed"))
        happened = "is still running" if status == "running" else f"was {status}"
        lines.append(f"These figures are provisional: the experiment {happened}{where}.")
    return [Paragraph(line, "warning") for line in lines]


def answer(host: HostSummary) -> list[Block]:
    if not host.headlines:
        return [Paragraph(_why_nothing(host), "answer")]
    lines = []
    for profile in host.profiles[1:]:
        found = [it for it in host.headlines if it.profile == profile]
        if found and profile not in single_profiles(host):
            words = _across_cases(host, found) if found[1:] else _one_case(host, found[0])
            lines.append(" ".join(filter(None, [f"{profile}: {words}", exposure_sentence(host, profile)])))
    blocks: list[Block] = [Paragraph(line, "answer") for line in lines]
    if singles := single_profiles(host):
        blocks += [Paragraph("One mitigation off at a time:"), Bullets(_singles(host, singles), "answer")]
        if sums := [text for case in host.counted if (text := _sum_of_singles(host, case, singles))]:
            blocks += [Paragraph(f"Set against {ALL_OFF}:"), Bullets(sums)]
    return blocks


def exposure_sentence(host: HostSummary, profile: str) -> str:
    words = exposure_words(host, profile)
    return words and f"It {words}."


def exposure_words(host: HostSummary, profile: str) -> str:
    exposes, closes = host.exposure(profile)
    parts = [f"{verb} {join_names(names, 30)}" for verb, names in (("exposes", exposes), ("closes", closes)) if names]
    return "; it ".join(parts)


def single_profiles(host: HostSummary) -> list[str]:
    """Those that `--each` made, with one mitigation off in each."""
    experiment, names = host.experiment, [name for name in host.profiles if name.startswith("no-")]
    each = ALL_OFF in host.profiles and len(names) > 1 if experiment.imported else not experiment.recipe.get("profiles")
    return names if each and host.baseline == experiment.baseline else []


def hardening_note(summaries: Sequence[Summary]) -> list[Block]:
    """Keeps the cost of process toggles from being taken for that of the machine's mitigations."""
    hosts = [host for summary in summaries for host in summary.hosts if host.headlines]
    if not hosts or not all(map(_only_process_toggles, hosts)):
        return []
    flags = " ".join(dict.fromkeys(f"-H {shlex.quote(host.name)}" for host in hosts if host.name != "local"))
    return [
        Paragraph(
            "This is the cost of extra hardening, not of the machine's present mitigations. To measure those, on a "
            f"host that may be rebooted: `labctl run cost {flags or '-H HOST'}`"
        )
    ]


def _only_process_toggles(host: HostSummary) -> bool:
    toggles = [set(it.toggles.items()) for it in host.record.profiles]
    varied = set.union(*toggles) - set.intersection(*toggles) if toggles else set()
    return bool(varied) and all(name.startswith("process_") and value != "off" for name, value in varied)


def _why_nothing(host: HostSummary) -> str:
    measured = {profile for profiles in host.counted.values() for profile in profiles}
    if not measured:
        return "No run has given a figure yet." if host.record.status == "running" else "No run gave a figure."
    if len(host.profiles) == 1:
        add = f"; add another with `labctl import FILE --profile NAME --into {host.experiment.id}`"
        return f"There is only one profile, so nothing is compared{add if host.experiment.imported else ''}."
    return f"Nothing can be compared: no round has both {host.baseline} and another profile."


def _one_case(host: HostSummary, it: Comparison) -> str:
    sentence = wording.verdict_sentence(it, host.experiment.margin)
    return f"in {it.case}, {sentence}" if len(host.counted) > 1 else sentence


def _across_cases(host: HostSummary, found: Sequence[Comparison]) -> str:
    first, ratios = found[0], [it.relative for it in found if it.relative is not None]
    runs_at = f"runs at {_span([*map(wording.relative, sorted(ratios))] or ['-'])} of {first.baseline}"
    if first.same_state:
        return f"came to the same state as {first.baseline}, so this measured noise. It {runs_at}."
    if all(it.low is None for it in found):
        return f"inconclusive. It {runs_at} in {len(found)} cases, but too few rounds or runs give no interval."
    costs = "these mitigations cost" if first.removes_protection else "costs"
    sure = sorted((it for it in found if it.verdict in ("slower", "faster")), key=lambda it: it.cost or 0)
    parts = []
    if dear := [it for it in sure if (it.cost or 0) > 0]:
        worst = dear[-1]
        where = f"in {_share(dear, found)}, most in {worst.case}" if dear[1:] else f"in {worst.case}"
        parts.append(
            f"{costs} {_span([percent(it.cost or 0) for it in dear])} {where} "
            f"({wording.interval(worst.cost_low, worst.cost_high)}), where {wording.consequence(worst)}"
        )
    if cheap := [it for it in reversed(sure) if (it.cost or 0) < 0]:
        changes = _span([percent(abs((it.relative or 1) - 1)) for it in cheap])
        parts.append(f"{changes} {cheap[0].verdict} in {_share(cheap, found)}")
    if slight := [it for it in found if it.verdict == "negligible"]:
        parts.append(f"negligible (within {percent(host.experiment.margin)}) in {_share(slight, found)}")
    if unsure := [it for it in found if it.verdict == "inconclusive"]:
        parts.append(f"inconclusive in {_share(unsure, found)}{_bound(unsure, costs)}")
    return ". ".join([parts[0], *(part[0].upper() + part[1:] for part in parts[1:])]) + "." if parts else f"{runs_at}."


def _bound(unsure: Sequence[Comparison], costs: str) -> str:
    highs = [it.cost_high for it in unsure if it.cost_high is not None]
    if len(highs) < len(unsure):
        return ""
    needed = [it.rounds_needed for it in unsure if it.rounds_needed]
    settle = f"; about {max(needed)} rounds would settle it" if len(needed) == len(unsure) else ""
    return f": {costs} at most {wording.at_most(max(highs))} there{settle}"


def _share(some: Sequence[Comparison], found: Sequence[Comparison]) -> str:
    if len(some) == 1:
        return some[0].case
    return f"all {len(found)} cases" if len(some) == len(found) else f"{len(some)} of {len(found)} cases"


def _span(ascending: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([ascending[0], ascending[-1]]))


def _singles(host: HostSummary, singles: Sequence[str]) -> list[str]:
    """The dearest first, each in the case where it is surest to cost something."""
    worst = [
        max(found, key=lambda it: (-math.inf if it.cost_low is None else it.cost_low, it.cost or 0))
        for name in singles
        if (found := [it for it in host.headlines if it.profile == name])
    ]
    lines = []
    for it in sorted(worst, key=lambda it: -(it.cost or 0)):
        where = f" in {it.case}" if len(host.counted) > 1 else ""
        words = wording.verdict_words(it, host.experiment.margin)
        lines.append(f"{it.profile}: {words}{where}. {exposure_sentence(host, it.profile)}".strip())
    return lines or ["none has a figure yet"]


def _sum_of_singles(host: HostSummary, case: str, singles: Sequence[str]) -> str | None:
    """Each cost is a share of the baseline's time for one operation, so independent ones add up."""
    found = {it.profile: it for it in host.headlines if it.case == case and it.relative}
    if any(name not in found for name in (ALL_OFF, *singles)):
        return None
    whole = found[ALL_OFF]
    saved = {name: 1 - 1 / (it.relative or 1) for name, it in found.items()}
    total = sum(saved[name] for name in singles)
    gap = total - saved[ALL_OFF]
    values = {name: host.by_round(case, name, whole.metric) for name in (host.baseline, ALL_OFF, *singles)}

    def saving(name: str, round: int) -> float:
        ratio = values[name][round] / values[host.baseline][round]
        return 1 - (1 / ratio if whole.better == "higher" else ratio)

    rounds = [
        round for round, count in Counter(r for it in values.values() for r in it).items() if count == len(values)
    ]
    gaps = [sum(saving(name, round) for name in singles) - saving(ALL_OFF, round) for round in rounds]
    ends = stats.estimate(gaps).interval(stats.ALPHA) if gaps else None
    if not ends:
        sure = "too few rounds to tell from noise"
    else:
        sure = "within the noise" if ends[0] <= 0 <= ends[1] else "beyond the noise"
    return (
        f"{case}: the single costs add up to {percent(total)}, which {'exceeds' if gap > 0 else 'falls short of'} "
        f"{ALL_OFF}'s {percent(saved[ALL_OFF])} by {abs(gap) * 100:.1f} points ({sure})."
    )
