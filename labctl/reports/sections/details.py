"""What stands behind one host's headline figures: each round, the other metrics, and the host's state."""

import itertools
import re

from labctl.analysis import outliers, stats, wording
from labctl.analysis.summary import HostSummary
from labctl.model.results import CORE_SHARES, Comparison, Run
from labctl.reports.blocks import Block, Cell, Paragraph, Row, StackedBars, Table
from labctl.reports.sections import performance
from labctl.units import format_number, format_size

_ADDED = re.compile(r"latency.*|cpu_busy_percent|busiest_core_percent|server_cpu_us_per_op")
_SHARES = {f"cpu_{share}_percent": share for share in CORE_SHARES}
_MOST_ROUNDS_SHOWN = 100


def added(host: HostSummary) -> list[Block]:
    found = [it for it in host.comparisons if _ADDED.fullmatch(it.metric)]
    table = performance.metric_table(host, found, "metric", added=True)
    return table and [*table, Paragraph("These are plain means, which one odd run can move far.", "aside")]


def other_metrics(host: HostSummary) -> list[Block]:
    def shown_elsewhere(it: Comparison) -> bool:
        return (
            it.headline or it.metric in _SHARES or bool(_ADDED.fullmatch(it.metric)) or performance.is_query(host, it)
        )

    return performance.metric_table(
        host, [it for it in host.comparisons if not shown_elsewhere(it)], "metric", added=True
    )


def cpu_time(host: HostSummary) -> list[Block]:
    groups = {}
    for case, profiles in host.counted.items():
        values = {name: [host.values(case, name, metric) for metric in _SHARES] for name in profiles}
        if bars := {name: [*map(stats.mean, shares)] for name, shares in values.items() if all(shares)}:
            groups[case] = {name: [*shares, max(0, 100 - sum(shares))] for name, shares in bars.items()}
    return [StackedBars([*_SHARES.values(), "idle"], groups)] if groups else []


def rounds(host: HostSummary) -> list[Block]:
    odd = {run.id for run, _ in outliers.outliers(host)}
    failed = {(run.case, run.profile, run.round) for run in host.runs if run.status == "failed" and run.round}
    profiles = [name for name in host.profiles if any(name in it for it in host.counted.values())]

    def cell(runs: list[Run], lost: bool) -> Cell:
        values = [format_number(run.metrics[run.headline].value) for run in runs if run.headline in run.metrics]
        mark = "odd " if any(run.id in odd for run in runs) else ""
        return Cell(mark + ", ".join(values) if values else "failed" if lost else "-")

    rows: list[Row] = []
    for case, sides in host.counted.items():
        first = host.first_run(case)
        rows.append([f"{wording.case_title(first)}: {first.headline}"])
        lines: dict[tuple[bool, int], dict[str, list[Run]]] = {}
        for name, runs in sides.items():
            loose = itertools.count(1)
            for run in runs:
                key = (True, next(loose)) if run.round is None else (False, run.round)
                lines.setdefault(key, {}).setdefault(name, []).append(run)
        for (unpaired, number), line in sorted(lines.items())[:_MOST_ROUNDS_SHOWN]:
            cells = (cell(line.get(name, []), (case, name, number) in failed) for name in profiles)
            rows.append([f"{'run' if unpaired else 'round'} {number}", *cells])
        if len(lines) > _MOST_ROUNDS_SHOWN:
            rows.append([f"and {len(lines) - _MOST_ROUNDS_SHOWN:,} more, which `labctl export` lists"])
    return [Table(["", *profiles], rows)] if rows else []


def machine(host: HostSummary) -> list[Block]:
    facts = host.record.facts
    memory = facts.get("memory_bytes")
    described = {
        "CPU": ", ".join(filter(None, [facts.get("model"), facts.get("cpus") and f"{facts['cpus']} CPUs"])),
        "memory": memory and format_size(memory),
        **{name: facts.get(name) for name in ("microcode", "firmware", "virtualisation", "os")},
    }
    for case in host.counted:
        described |= {f"{name} ({case})": it for name, it in host.first_run(case).identity.items() if "version" in name}
    rows = [[name, str(value)] for name, value in described.items() if value]
    return [Table(["", host.name], rows, figures=False)] if rows else []


def states(host: HostSummary) -> list[Block]:
    """The baseline's in full, and of the other profiles what differs from it."""
    rows: list[Row] = []
    base: dict[str, str] = {}
    for profile, state in host.states.items():
        described = {
            "toggles": " ".join(f"{name}={value}" for name, value in state.toggles.items()) or "none",
            "unverified": ", ".join(state.unverified),
            "kernel": state.kernel,
            "command line": state.cmdline,
            "open to": ", ".join(state.exposed) or "nothing known",
            **state.vulnerabilities,
        }
        shown = {name: text for name, text in described.items() if text and text != base.get(name, "Not affected")}
        rows.append([f"{profile}, where it differs" if base else profile])
        rows += [*map(list, shown.items())] or [["", "nowhere"]]
        base = base or described
    if not rows:
        return []
    source = "As the imported file says; unverified." if host.experiment.imported else "As verified before each run."
    return [Paragraph(source, "aside"), Table(["", ""], rows, figures=False)]
