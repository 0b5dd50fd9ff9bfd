"""Which sections a report has, and in what order."""

from collections.abc import Sequence

from labctl.analysis.host_groups import MANY_HOSTS
from labctl.analysis.notes import notes
from labctl.analysis.summary import HostSummary, Summary
from labctl.analysis.warnings import merge_by_host, merge_similar_by_host, warnings
from labctl.model.experiment import Experiment
from labctl.reports.blocks import Block, Command, Heading, Paragraph, bullets, section
from labctl.reports.sections import (
    conclusion,
    details,
    fleet,
    host_state,
    latency_curves,
    overview,
    performance,
    scripts,
)
from labctl.reports.sections.next_step import next_step
from labctl.reports.sections.win_back import won_back
from labctl.units import format_time

_WIN_BACK = "What tuning wins back"
_MAX_BRIEF_VERDICTS = 12
"""With more comparisons than this, a brief report shows the more compact table of cases by profiles."""
_MAX_HOSTS_SHOWN = 20
"""At most so many hosts get a line in a brief report, or sections of their own in a full one."""


def brief_report(summaries: Sequence[Summary]) -> list[Block]:
    """Return the short report that `labctl run` ends with: the answer, one table, warnings and notes."""
    blocks: list[Block] = []
    for summary in summaries:
        blocks += _brief_experiment(summary)
    return blocks + conclusion.hardening_note(summaries)


def full_report(summaries: Sequence[Summary], *, all_hosts: bool = False) -> list[Block]:
    """Return the full report. With several hosts or experiments, it starts with an overview of them all.

    An experiment on many hosts has a summary of its own instead, since the overview has a column for each host. Only
    its worst hosts get sections of their own, unless `all_hosts` is set.
    """
    blocks: list[Block] = []
    if len(overview.labelled_hosts(summaries)) > 1 and not any(map(_has_many_hosts, summaries)):
        blocks += section("What the mitigations cost", overview.overview(summaries), 1)
        blocks += section("Side by side; 100% is no cost", overview.side_by_side(summaries), 1)
    for summary in summaries:
        blocks += _full_experiment(summary, all_hosts)
    return blocks + conclusion.hardening_note(summaries)


def _has_many_hosts(summary: Summary) -> bool:
    return len(summary.hosts) > MANY_HOSTS


def _brief_experiment(summary: Summary) -> list[Block]:
    blocks: list[Block] = [Heading(conclusion.title(summary), 1), *conclusion.status_notices(summary)]
    if _has_many_hosts(summary):
        blocks += fleet.by_model(summary) + fleet.by_host(summary, _MAX_HOSTS_SHOWN)
    else:
        for host in summary.hosts:
            blocks += section(host.name, _brief_host(host)) if len(summary.hosts) > 1 else _brief_host(host)
    blocks += next_step(summary)
    merge = merge_similar_by_host if _has_many_hosts(summary) else merge_by_host
    lines = notes(summary, merge)
    if summary.runs:
        lines.append(
            f"`labctl report {summary.experiment.id}` shows each round, latency, CPU time and the host's state."
        )
    blocks += section("Warnings", bullets(warnings(summary, merge), "warning"), 3)
    return blocks + section("Notes", bullets(lines), 3)


def _brief_host(host: HostSummary) -> list[Block]:
    table = performance.verdicts(host) if len(host.headlines) <= _MAX_BRIEF_VERDICTS else performance.matrix(host)
    blocks = [*conclusion.answer(host), *table, *performance.queries(host), *scripts.scripts(host)]
    return blocks + section(_WIN_BACK, won_back(host), 3)


def _full_experiment(summary: Summary, all_hosts: bool) -> list[Block]:
    experiment = summary.experiment
    blocks: list[Block] = [Heading(conclusion.title(summary), 1), *conclusion.status_notices(summary)]
    if _has_many_hosts(summary):
        blocks += fleet.by_model(summary) + fleet.by_host(summary)
    if len(summary.hosts) > 1:
        blocks += next_step(summary)
    shown = summary.hosts if all_hosts else fleet.worst_hosts(summary, _MAX_HOSTS_SHOWN)
    if len(shown) < len(summary.hosts):
        others = f"`labctl report {experiment.id} --full` has every host."
        blocks.append(Paragraph(f"The {len(shown)} hosts with the worst results follow. {others}", "aside"))
    for host in shown:
        if len(summary.hosts) > 1:
            blocks += section(host.name, conclusion.answer(host) + _results(host, level=3))
        else:
            blocks += conclusion.answer(host) + next_step(summary) + _results(host, level=2)
    blocks += section("Warnings", bullets(warnings(summary), "warning"))
    users_note = [experiment.note] if experiment.note else []
    blocks += section("Notes", bullets(users_note + notes(summary)))
    for host in shown:
        blocks += section(f"The state of {host.name}", host_state.machine(host) + host_state.states(host))
    return blocks + _origin(experiment)


def _results(host: HostSummary, level: int) -> list[Block]:
    sections = {
        "Relative performance": performance.relative_performance(host),
        "Verdicts": performance.verdicts(host),
        _WIN_BACK: won_back(host),
        "Sweeps": performance.sweep_charts(host),
        "Latency against load": latency_curves.latency_charts(host),
        "Each query": performance.queries(host),
        "Each script": scripts.scripts(host),
        "Added latency and CPU": details.added_latency_and_cpu(host),
        "Where the CPU time went": details.cpu_time(host),
        "Changes in other metrics": details.other_metrics(host),
        "Each round": details.rounds(host),
    }
    return [block for title, blocks in sections.items() for block in section(title, blocks, level)]


def _origin(experiment: Experiment) -> list[Block]:
    """Return when the experiment was made and, unless it was imported, how to repeat it."""
    verb = "Imported" if experiment.imported else "Started"
    about = f"{verb} {format_time(experiment.started)}, with labctl {experiment.version}."
    if description := experiment.description.rstrip("."):
        about = f"{description}. {about}"
    if experiment.imported:
        return [Paragraph(about, "aside")]
    replay = Paragraph(f"`labctl replay {experiment.id}` runs the stored recipe, even if its file has changed.")
    return section("To repeat it", [Command(experiment.command), replay, Paragraph(about, "aside")])
