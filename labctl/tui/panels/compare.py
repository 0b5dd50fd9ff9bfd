"""The `compare` panel: each profile against the baseline, with its interval drawn to scale."""

import math
from collections.abc import Sequence

from rich.segment import Segment

from labctl.analysis import wording
from labctl.analysis.cautions import caution_sentences
from labctl.analysis.metric_names import metric_label
from labctl.analysis.stats import FEWEST_ROUNDS
from labctl.analysis.summary import HostSummary
from labctl.analysis.warnings import group_run_warnings
from labctl.model.results import Comparison, Run
from labctl.reports.render.text_charts import interval_bar
from labctl.reports.sections.performance import colour
from labctl.text import sparkline
from labctl.tui.columns import Column, table_lines
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.state.snapshot import ExperimentView
from labctl.tui.text import Line, span, wrap
from labctl.tui.theme import Palette
from labctl.units import format_number

_MAX_CASES = 50
_MAX_WARNINGS = 5
_MAX_RUNS_FOR_WARNINGS = 50
_SPARKLINE_HEADROOM = 1.15
"""Full blocks would touch the line above."""


def draw(view: ExperimentView, viewport: Viewport) -> PanelContent:
    """Draw the comparison and the verdicts and, where there is room, each round's values and the warnings."""
    summary, cases, palette = view.summary, _cases(view, viewport), viewport.palette
    counted = [run for profiles in summary.counted.values() for runs in profiles.values() for run in runs]
    lines = wrap(summary.record.error, viewport.width, palette.bad) if summary.record.error else []
    lines += _table(view, cases, viewport)
    lines += _verdicts(view, cases, viewport)
    if len(cases) == 1 and counted and len(lines) + len(summary.profiles) + 2 <= viewport.height:
        lines += _by_round(summary, cases[0], viewport)
    if len(lines) + 2 < viewport.height:
        lines += _warnings(counted, viewport)
    note = [_result_state(view, palette)]
    if warned := sum(bool(run.warnings) for run in counted):
        note.append(span(f", warnings in {warned} of {len(counted)} runs", palette.faint))
    return PanelContent(f"Against {summary.baseline}", lines, note)


def ratio_bar(comparison: Comparison, reach: float, width: int) -> str:
    """Return a comparison's interval on a ratio scale, with no change in the middle and `exp(reach)` at the end."""
    if comparison.relative is None:
        return "│".center(width)
    low, high = (None if ratio is None else math.log(ratio) for ratio in (comparison.low, comparison.high))
    return interval_bar(math.log(comparison.relative), low, high, reference=0, span=(-reach, reach), width=width)


def _cases(view: ExperimentView, viewport: Viewport) -> list[str]:
    """Return the cases to show. If they don't all fit, the selected run's comes first."""
    cases = list(dict.fromkeys(run.case for run in view.runs)) or [view.progress.case]
    if view.run and len(cases) * (len(view.summary.profiles) + 1) > viewport.height:
        cases.remove(view.run.case)
        cases.insert(0, view.run.case)
    return cases[:_MAX_CASES]


def _result_state(view: ExperimentView, palette: Palette) -> Segment:
    if view.summary.provisional:
        return span("provisional", palette.warning)
    return span("final", palette.good) if view.status == "done" else span(view.status, palette.bad)


def _table(view: ExperimentView, cases: Sequence[str], viewport: Viewport) -> list[Line]:
    summary, palette, width = view.summary, viewport.palette, viewport.width
    bar_width = max(11, min(41, width // 5)) | 1  # odd, so that it has a middle
    reach = _reach(summary)
    rows = []
    for case in cases:
        for profile in summary.profiles:
            mean, exposes = summary.mean(case, profile), summary.exposure(profile).exposes
            value = span("" if mean is None else format_number(mean))
            comparison = _comparison_cells(summary, case, profile, reach, bar_width, palette)
            exposure = span(f"exposes {', '.join(exposes)}" if exposes else "", palette.bad)
            rows.append([*_profile_cells(view, case, profile, viewport), value, *comparison, exposure])
    heading, row_lines = table_lines(_columns(summary, bar_width, width), rows, width, palette.faint)
    count = len(summary.profiles)
    lines = [heading] if viewport.height > count + 3 and summary.cases else []
    for index, case in enumerate(cases):
        if len(cases) > 1:
            lines.append([span(case, palette.bold)])
        lines += row_lines[index * count : (index + 1) * count]
    return lines


def _columns(summary: HostSummary, bar_width: int, width: int) -> list[Column]:
    metric, *other_metrics = {metric_label(summary.first_run(case).headline) for case in summary.cases} or {""}
    return [
        Column("", min_width=16),
        Column("by second", drop_priority=1),
        Column("result" if other_metrics or len(metric) > width // 6 else metric, drop_priority=3, right=True),
        Column("", right=True),
        Column("interval", drop_priority=4),
        Column("worse".ljust(bar_width - len("better")) + "better" if bar_width > 11 else "", drop_priority=2),
        Column(""),
        Column("", min_width=16, drop_priority=5 if width > 100 else 3),
    ]


def _reach(summary: HostSummary) -> float:
    """Return the logarithm of the ratio at the end of the scale. It covers every interval, and twice the margin."""
    ratios = [ratio for one in summary.headlines for ratio in (one.relative, one.low, one.high) if ratio]
    return max([2 * summary.experiment.margin, *(abs(math.log(ratio)) for ratio in ratios)]) * 1.05 or 1


def _profile_cells(view: ExperimentView, case: str, profile: str, viewport: Viewport) -> list[Segment]:
    """Return the profile's name and its sparkline, both highlighted while it is being measured."""
    palette, width = viewport.palette, max(8, min(40, viewport.width // 7))
    top = max(max(view.recent_rates.get((case, name), ()), default=0) for name in view.summary.profiles)
    bars = sparkline(view.recent_rates.get((case, profile), ())[-width:], top * _SPARKLINE_HEADROOM)
    if view.recent_rates:
        bars = bars.ljust(width)
    if view.status == "running" and (case, profile) == (view.progress.case, view.progress.profile):
        return [span(profile, palette.highlight), span(bars, palette.accent)]
    return [span(profile), span(bars, palette.faint)]


def _comparison_cells(
    summary: HostSummary, case: str, profile: str, reach: float, bar_width: int, palette: Palette
) -> list[Segment]:
    """Return the ratio, its interval, the interval's bar and the verdict."""
    comparison = summary.comparison(case, profile)
    if not comparison or comparison.relative is None:
        label = "baseline" if profile == summary.baseline else ""
        verdict = span(wording.verdict_label(comparison) if comparison else label, palette.faint)
        return [span(""), span(""), span("│".center(bar_width), palette.frame), verdict]
    style = palette.report_styles().get(colour(comparison), palette.warning)
    return [
        span(wording.relative(comparison.relative), palette.bold),
        span(wording.interval(comparison.low, comparison.high), palette.faint),
        span(ratio_bar(comparison, reach, bar_width), style),
        span(wording.reason_label(comparison) or comparison.verdict, style),
    ]


def _verdicts(view: ExperimentView, cases: Sequence[str], viewport: Viewport) -> list[Line]:
    """Return a sentence for each comparison, and the cautions. While the host runs, one needs an interval first."""
    experiment, palette, running = view.experiment, viewport.palette, view.status == "running"
    lines: list[Line] = []
    judged_profiles = []
    if view.can_resume and view.status != "done":
        text = f"Status: {view.status}. `labctl resume {experiment.id}` continues the experiment."
        lines += wrap(text, viewport.width, palette.warning)
    for comparison in sorted(view.summary.headlines, key=lambda comparison: comparison.reason != "zero"):
        if comparison.case not in cases or (running and comparison.low is None):
            continue
        if viewport.height > 8:
            lines.append([])
        name = f"{comparison.profile}, {comparison.case}" if len(cases) > 1 else comparison.profile
        sentence = wording.verdict_sentence(comparison, experiment.margin, view.summary.record.risk)
        lines += wrap(f"{name}: {sentence}", viewport.width)
        judged_profiles.append(comparison.profile)
    for caution in caution_sentences(view.summary, list(dict.fromkeys(judged_profiles))):
        lines += wrap(caution, viewport.width, palette.warning)
    if running and all(comparison.low is None for comparison in view.summary.headlines):
        lines += wrap(f"Intervals need {FEWEST_ROUNDS} rounds.", viewport.width, palette.faint)
    return lines


def _by_round(summary: HostSummary, case: str, viewport: Viewport) -> list[Line]:
    """Return a table of each profile's value in the latest rounds that fit."""
    metric = summary.first_run(case).headline
    values = {profile: summary.by_round(case, profile, metric) for profile in summary.profiles}
    rounds = sorted({round for by_round in values.values() for round in by_round})
    rounds = rounds[-max(1, (viewport.width - 20) // 10) :]
    if not rounds:
        return []
    rows = [
        [span(profile), *(span(format_number(by_round[round]) if round in by_round else "-") for round in rounds)]
        for profile, by_round in values.items()
    ]
    columns = [Column("round", min_width=12), *(Column(str(round), right=True) for round in rounds)]
    heading, lines = table_lines(columns, rows, viewport.width, viewport.palette.faint)
    return [[], heading, *lines]


def _warnings(runs: Sequence[Run], viewport: Viewport) -> list[Line]:
    palette = viewport.palette
    latest = sorted(runs, key=lambda run: run.id)[-_MAX_RUNS_FOR_WARNINGS:]
    lines: list[Line] = []
    for text, _ in group_run_warnings(latest)[:_MAX_WARNINGS]:
        lines += wrap(text, viewport.width, palette.faint, prefix=[span("! ", palette.warning)])
    return [[], *lines] if lines else []
