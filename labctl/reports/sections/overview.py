"""Several hosts or experiments on one page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from labctl.analysis import notes, wording
from labctl.analysis.cost import has_significant_cost
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.wording import join_names, percent
from labctl.model.results import Comparison
from labctl.reports.blocks import Block, Cell, Forest, ForestPoint, Paragraph, Row, Table, bullets
from labctl.reports.sections import conclusion
from labctl.reports.sections.performance import compared_profiles, relative_cell, workload_of


def labelled_hosts(summaries: Sequence[Summary]) -> dict[str, HostSummary]:
    several = len(summaries) > 1
    return {f"{host.name} #{it.experiment.id}" if several else host.name: host for it in summaries for host in it.hosts}


def overview(summaries: Sequence[Summary]) -> list[Block]:
    """For a reader who decides and doesn't measure: hosts by workloads, cost and exposure, one chart."""
    hosts = labelled_hosts(summaries)
    costs = {
        (label, profile): _dearest(host, profile)
        for label, host in hosts.items()
        for profile in compared_profiles(host, host.headlines)
        if profile not in conclusion.single_profiles(host)
    }
    costs = {key: found for key, found in costs.items() if found}
    if not costs:
        return [Paragraph("There is no comparison to sum up.", "answer"), *bullets(_reservations(summaries), "warning")]
    workloads = list(dict.fromkeys(name for found in costs.values() for name in found))
    rows: list[Row] = []
    groups: dict[str, list[ForestPoint]] = defaultdict(list)
    for (label, profile), found in costs.items():
        subject = f"{label}, {profile}"
        rows.append([subject, *(_cost_cell(found.get(name)) for name in workloads)])
        for name, it in found.items():
            groups[name].append(ForestPoint(subject, it.cost or 0, it.cost_low, it.cost_high, _as_cost(it).verdict))
    return [
        Paragraph(_lead(costs), "answer"),
        Table(["cost", *workloads], rows),
        Paragraph(
            "Each figure is the share of performance that the protection takes, in the workload's dearest case. "
            "The range beside it is how sure that is.",
            "aside",
        ),
        *bullets([*_exposures(hosts, list(costs)), *_reservations(summaries)]),
        Forest("What the protection costs; further right is dearer", groups, reference=0),
    ]


def side_by_side(summaries: Sequence[Summary]) -> list[Block]:
    """Relative performance of each case and profile, with a column for each host."""
    hosts = labelled_hosts(summaries)
    cases: dict[str, dict[str, dict[str, Comparison]]] = defaultdict(lambda: defaultdict(dict))
    for label, host in hosts.items():
        for it in host.headlines:
            cases[wording.case_title(host.first_run(it.case))][f"{it.profile} against {it.baseline}"][label] = it
    rows: list[Row] = []
    for case, pairs in cases.items():
        rows.append([case])
        rows += [[pair, *(relative_cell(found.get(label)) for label in hosts)] for pair, found in pairs.items()]
    return [Table(["", *hosts], rows)] if rows else []


def _dearest(host: HostSummary, profile: str) -> dict[str, Comparison]:
    """For each workload, the case that is surest to cost something."""
    found = [it for it in host.headlines if it.profile == profile and it.cost is not None]
    names = {
        it.case: workload_of(it.case) + wording.case_title(host.first_run(it.case))[len(it.case) :] for it in found
    }
    ranked = {names[it.case]: it for it in sorted(found, key=lambda it: (has_significant_cost(it), it.cost))}
    return {name: ranked[name] for name in names.values()}


def _as_cost(it: Comparison) -> Cell:
    """Coloured by what the protection does, whichever side is the baseline."""
    if it.same_state:
        return Cell("noise only", verdict="inconclusive")
    if it.verdict in ("slower", "faster"):
        return Cell(percent(it.cost or 0), verdict="slower" if has_significant_cost(it) else "faster")
    if it.verdict == "negligible":
        return Cell("negligible", verdict=it.verdict)
    words = f"at most {wording.at_most(it.cost_high)}" if it.cost_high is not None else f"{percent(it.cost or 0)}?"
    return Cell(words, verdict=it.verdict)


def _cost_cell(it: Comparison | None) -> Cell:
    if it is None:
        return Cell("-")
    cell = _as_cost(it)
    return Cell(cell.text, wording.interval(it.cost_low, it.cost_high) or "no interval", cell.verdict)


def _lead(costs: Mapping[tuple[str, str], Mapping[str, Comparison]]) -> str:
    every = [(label, name, it) for (label, _), found in costs.items() for name, it in found.items()]
    sure = sorted((entry for entry in every if has_significant_cost(entry[2])), key=lambda entry: entry[2].cost or 0)
    unsure = sum(it.verdict == "inconclusive" for *_, it in every)
    rest = f" {unsure} of the {len(every)} figures are inconclusive." if unsure > 1 else ""
    if not sure:
        return f"No cost stands out from the noise.{rest}"
    label, name, it = sure[-1]
    subject = f"the mitigations that {it.profile} takes away cost" if it.removes_protection else f"{it.profile} costs"
    least = f" The smallest sure cost is {percent(sure[0][2].cost or 0)}, for {sure[0][1]} on {sure[0][0]}."
    return (
        f"The largest cost is on {label}, where {subject} {name} {percent(it.cost or 0)}; "
        f"{wording.consequence(it)}.{least if sure[1:] else ''}{rest}"
    )


def _exposures(hosts: Mapping[str, HostSummary], pairs: Sequence[tuple[str, str]]) -> list[str]:
    where: dict[str, list[str]] = defaultdict(list)
    for label, profile in pairs:
        if words := conclusion.exposure_words(hosts[label], profile):
            where[f"{profile} {words}"].append(label)
    return [f"On {join_names(labels)}, {text}." for text, labels in where.items()]


def _reservations(summaries: Sequence[Summary]) -> list[str]:
    where: dict[str, list[str]] = defaultdict(list)
    for label, host in labelled_hosts(summaries).items():
        status = host.record.status
        doubts = {
            "NOT restored": not host.record.restored and status != "running",
            "failed, so figures may be missing": status == "failed",
            f"{status}, so the figures are provisional": status not in ("done", "failed"),
            "imported, so unverified": host.experiment.imported,
            f"a guest, so {notes.GUEST}": host.is_guest,
        }
        for text in (text for text, true in doubts.items() if true):
            where[text].append(label)
    return [f"{join_names(labels)}: {text}." for text, labels in where.items()]
