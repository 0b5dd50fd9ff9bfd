"""What `labctl compare` prints."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from labctl.analysis import warnings, wording
from labctl.analysis.diff import CostChange, CostVerdict, ExperimentDiff, HostDiff
from labctl.analysis.wording import join_names, percent
from labctl.model.results import Comparison, Verdict
from labctl.reports.blocks import Block, Cell, Heading, Paragraph, Row, Table, bullets, section
from labctl.reports.json_format import listing_json
from labctl.reports.sections import conclusion
from labctl.reports.sections.performance import relative_cell
from labctl.units import format_number, format_time

_COLOURS: dict[CostVerdict, Verdict] = {"higher": "slower", "lower": "faster", "unchanged": "negligible"}
_DRIFT = (
    "The two experiments were not interleaved, so drift can't be told from effect: whatever else changed between them "
    "counts in the performance. The costs were each measured against their own baseline, and suffer less from that."
)


def diff_report(found: ExperimentDiff) -> list[Block]:
    before, after = found.before.experiment, found.after.experiment
    blocks: list[Block] = [Heading(f"From experiment {before.id} to experiment {after.id}", 1)]
    names = [f"#{before.id}", f"#{after.id}"]
    for host in found.hosts:
        level = 3 if found.hosts[1:] else 2
        own = [
            Paragraph(_performance_answer(host.performance, after.margin), "answer"),
            Paragraph(_cost_answer(host.costs, after.margin), "answer"),
            *section("Performance", _performance_table(host, names), level),
            *section("Cost", _cost_table(host, names), level),
            *section("What differs", _differences(host, names), level),
        ]
        blocks += section(_hosts(host), own) if found.hosts[1:] else own
    both = [f"{conclusion.title(it)}, {format_time(it.experiment.started)}" for it in (found.before, found.after)]
    return [*blocks, *section("Warnings", bullets(_warnings(found), "warning")), *section("Experiments", bullets(both))]


def diff_json(found: ExperimentDiff) -> dict[str, Any]:
    return {
        "before": listing_json(found.before.experiment),
        "after": listing_json(found.after.experiment),
        "warnings": _warnings(found),
        "hosts": [
            {
                "before": host.before.name,
                "after": host.after.name,
                "performance": [_performance_json(it) for it in host.performance],
                "costs": [_cost_json(it) for it in host.costs],
                "differences": [asdict(it) for it in host.differences],
            }
            for host in found.hosts
        ],
    }


def _performance_json(it: Comparison) -> dict[str, Any]:
    names = ("case", "profile", "metric", "relative", "low", "high", "verdict")
    return {**{name: getattr(it, name) for name in names}, "before": it.baseline_value, "after": it.value}


def _cost_json(it: CostChange) -> dict[str, Any]:
    return {
        **{name: getattr(it.after, name) for name in ("case", "baseline", "profile", "metric")},
        "before": it.before.cost,
        "after": it.after.cost,
        **{name: getattr(it, name) for name in ("change", "low", "high", "verdict")},
    }


def _performance_answer(found: Sequence[Comparison], margin: float) -> str:
    changed = [it for it in found if it.verdict in ("slower", "faster") and it.relative is not None]
    if changed:
        changed.sort(key=lambda it: -abs((it.relative or 1) - 1))
        words = [
            f"{it.case} is {percent(abs((it.relative or 1) - 1))} {it.verdict} under {it.profile}" for it in changed
        ]
        return f"Performance changed: {join_names(words, 4)}."
    if found and all(it.verdict == "negligible" for it in found):
        return f"Performance did not change: any difference is within {percent(margin)}."
    ends = [abs(end - 1) for it in found for end in (it.low, it.high) if end is not None]
    bound = f"; if it did, by at most {wording.at_most(max(ends))}" if ends and len(ends) == 2 * len(found) else ""
    return f"The data can't tell whether performance changed{bound or ': there are too few runs'}."


def _cost_answer(found: Sequence[CostChange], margin: float) -> str:
    if not found:
        return "The costs can't be compared: the two have no profile with the same baseline in common."
    if changed := [it for it in found if it.verdict in ("higher", "lower")]:
        changed.sort(key=lambda it: -abs(it.change))
        words = [
            f"from {percent(it.before.cost or 0)} to {percent(it.after.cost or 0)} in {it.after.case} "
            f"({it.after.profile} against {it.after.baseline})"
            for it in changed
        ]
        return f"The cost changed: {join_names(words, 4)}."
    if all(it.verdict == "unchanged" for it in found):
        return f"The cost did not change: any difference is within {margin * 100:g} points."
    ends = [abs(end) for it in found for end in (it.low, it.high) if end is not None]
    bound = f"; if it did, by at most {wording.at_most(max(ends))[:-1]} points" if len(ends) == 2 * len(found) else ""
    return f"The data can't tell whether the cost changed{bound or ': there are too few rounds'}."


def _performance_table(host: HostDiff, names: Sequence[str]) -> list[Block]:
    cases: dict[str, list[Row]] = {}
    for it in host.performance:
        values = map(format_number, (it.baseline_value, it.value))
        row: Row = [it.profile, *values, relative_cell(it), Cell(it.verdict, verdict=it.verdict)]
        cases.setdefault(f"{wording.case_title(host.after.first_run(it.case))}: {it.metric}", []).append(row)
    return _grouped(["profile", *names, "relative", "verdict"], cases)


def _cost_table(host: HostDiff, names: Sequence[str]) -> list[Block]:
    cases: dict[str, list[Row]] = {}
    for it in host.costs:
        colour = _COLOURS.get(it.verdict)
        ends = "" if it.low is None or it.high is None else f"{it.low * 100:+.1f} to {it.high * 100:+.1f}"
        costs = (wording.relative(side.cost) for side in (it.before, it.after))
        row: Row = [
            it.after.profile,
            *costs,
            Cell(f"{it.change * 100:+.1f}", ends, colour),
            Cell(it.verdict, verdict=colour),
        ]
        cases.setdefault(wording.case_title(host.after.first_run(it.after.case)), []).append(row)
    return _grouped(["profile", *names, "change in points", "verdict"], cases)


def _grouped(header: Sequence[str], groups: dict[str, list[Row]]) -> list[Block]:
    return [Table(header, [row for title, rows in groups.items() for row in ([title], *rows)])] if groups else []


def _differences(host: HostDiff, names: Sequence[str]) -> list[Block]:
    rows = [[it.what, it.before or "-", it.after or "-"] for it in host.differences]
    if host.before.name != host.after.name:
        rows.insert(0, ["host", host.before.name, host.after.name])
    known = all(it.record.facts.get("kernel") for it in (host.before, host.after))
    unknown = [] if known else [Paragraph("An imported experiment has few of its host's facts, or none.")]
    if rows or unknown:
        return [Table(["", *names], rows, figures=False), *unknown] if rows else [*unknown]
    return [Paragraph("Nothing that labctl records: the host's facts, the toggles and the parameters are the same.")]


def _hosts(host: HostDiff) -> str:
    return " to ".join(dict.fromkeys([host.before.name, host.after.name]))


def _warnings(found: ExperimentDiff) -> list[str]:
    lines = [_DRIFT]
    for summary, side in ((found.before, "before"), (found.after, "after")):
        id = summary.experiment.id
        own = [it.text for it in conclusion.status_notices(summary)] + warnings.warnings(summary)
        lines += [f"#{id}: {text}" for text in own]
        shared = {(getattr(host, side).name, it.case, it.profile) for host in found.hosts for it in host.performance}
        alone = [
            f"{case} under {name}" + (f" on {host.name}" if summary.hosts[1:] else "")
            for host in summary.hosts
            for case, profiles in host.counted.items()
            for name in profiles
            if (host.name, case, name) not in shared
        ]
        lines += [f"Only in #{id}, so not compared: {join_names(alone, 4)}."] if alone else []
    return lines
