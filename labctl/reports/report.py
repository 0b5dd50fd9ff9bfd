"""Which parts a report has, and in what order."""

from collections.abc import Sequence

from labctl.analysis import notes, stats, warnings
from labctl.analysis.summary import HostSummary, Summary
from labctl.reports.blocks import Block, Command, Heading, Paragraph, bullets, section
from labctl.reports.sections import conclusion, details, overview, performance
from labctl.units import format_time

_MOST_BRIEF_ROWS = 12


def brief_report(summaries: Sequence[Summary]) -> list[Block]:
    """What `labctl run` ends with."""
    return [*(block for summary in summaries for block in _brief(summary)), *conclusion.hardening_note(summaries)]


def _brief(summary: Summary) -> list[Block]:
    blocks: list[Block] = [Heading(conclusion.title(summary), 1), *conclusion.status_notices(summary)]
    for host in summary.hosts:
        table = performance.verdicts if len(host.headlines) <= _MOST_BRIEF_ROWS else performance.matrix
        own = [*conclusion.answer(host), *table(host), *performance.queries(host)]
        blocks += section(host.name, own) if summary.hosts[1:] else own
    blocks += [*section("Warnings", bullets(warnings.warnings(summary), "warning"), 3)]
    more = [f"`labctl report {summary.experiment.id}` shows each round, latency, CPU time and the host's state."]
    return blocks + section("Notes", bullets(notes.notes(summary) + (more if summary.runs else [])), 3)


def full_report(summaries: Sequence[Summary]) -> list[Block]:
    blocks: list[Block] = []
    if len(overview.labelled_hosts(summaries)) > 1:
        blocks += section("What the mitigations cost", overview.overview(summaries), 1)
        blocks += section("Side by side; 100% is no cost", overview.side_by_side(summaries), 1)
    for summary in summaries:
        blocks += _experiment(summary)
    return [*blocks, *conclusion.hardening_note(summaries)]


def _experiment(summary: Summary) -> list[Block]:
    experiment, several = summary.experiment, len(summary.hosts) > 1
    blocks: list[Block] = [Heading(conclusion.title(summary), 1), *conclusion.status_notices(summary)]
    for host in summary.hosts:
        level = 3 if several else 2
        own = [*conclusion.answer(host), *_figures(host, level)]
        blocks += section(host.name, own) if several else own
    blocks += section("Warnings", bullets(warnings.warnings(summary), "warning"))
    blocks += section("Notes", bullets([*filter(None, [experiment.note]), *notes.notes(summary)]))
    for host in summary.hosts:
        blocks += section(f"The state of {host.name}", [*details.machine(host), *details.states(host)])
    origin = f"{'Imported' if experiment.imported else 'Started'} {format_time(experiment.started)}"
    about = ". ".join(
        filter(None, [experiment.description.rstrip("."), f"{origin}, with labctl {experiment.version}."])
    )
    if experiment.imported:
        return [*blocks, Paragraph(about, "aside")]
    replay = Paragraph(f"`labctl replay {experiment.id}` runs the stored recipe, even if its file has changed.")
    return [*blocks, *section("To repeat it", [Command(experiment.command), replay, Paragraph(about, "aside")])]


def _figures(host: HostSummary, level: int) -> list[Block]:
    legend = Paragraph(
        f"100% is no cost, and less is worse for every metric. Intervals have {1 - stats.ALPHA:.0%} confidence, "
        "over all of a case's profiles together.",
        "aside",
    )
    matrix = performance.matrix(host)
    parts = {
        "Relative performance": matrix and [*matrix, legend, *performance.forest(host)],
        "Verdicts": performance.verdicts(host),
        "Sweeps": performance.curves(host),
        "Each query": performance.queries(host),
        "Added latency and CPU": details.added(host),
        "Where the CPU time went": details.cpu_time(host),
        "Changes in other metrics": details.other_metrics(host),
        "Each round": details.rounds(host),
    }
    return [block for title, blocks in parts.items() for block in section(title, blocks, level)]
