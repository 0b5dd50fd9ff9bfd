"""Each profile against the baseline: its latest seconds, its figure, and its interval drawn to scale."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from labctl.analysis.compare import counted_runs
from labctl.analysis.stats import FEWEST_ROUNDS
from labctl.analysis.wording import verdict_sentence
from labctl.model.results import Comparison, Run
from labctl.text import sparkline
from labctl.tui.state.snapshot import ExperimentView, Snapshot
from labctl.tui.text import Column, Line, PanelContent, Viewport, span, table, wrapped
from labctl.tui.theme import Palette
from labctl.units import format_number

_MOST_CASES = 50
_HEADROOM = 1.15
"""Full blocks would run into the line above."""


def draw(scene: Snapshot, pad: Viewport) -> PanelContent:
    standing, ink = scene.standing, pad.ink
    if not standing:
        return _welcome(scene, pad)
    experiment = standing.experiment
    cases = list(dict.fromkeys(run.case for run in standing.runs)) or [standing.progress.case]
    if standing.run and len(cases) * (len(experiment.profile_names) + 1) > pad.height:
        cases.sort(key=lambda case: standing.run is None or case != standing.run.case)
    runs = counted_runs(standing.runs)
    cases = cases[:_MOST_CASES]
    lines = wrapped(standing.error, pad.width, ink.bad) if standing.error else []
    lines += _tables(standing, cases, runs, pad)
    if standing.status in ("stopped", "interrupted"):
        lines += wrapped(f"It was {standing.status}; `labctl resume {experiment.id}` goes on.", pad.width, ink.warn)
    for it in standing.comparisons:
        if it.case in cases and (it.low is not None or standing.status != "running"):
            where = f", {it.case}" if len(cases) > 1 else ""
            gap: list[Line] = [[]] if pad.height > 8 else []
            lines += gap + wrapped(f"{it.profile}{where}: {verdict_sentence(it, experiment.margin)}", pad.width)
    if standing.status == "running" and all(it.low is None for it in standing.comparisons):
        lines += wrapped(f"Intervals come with round {FEWEST_ROUNDS}.", pad.width, ink.faint)
    if len(cases) == 1 and runs and len(lines) + len(experiment.profile_names) + 2 <= pad.height:
        lines += [[], *_by_round(standing, runs, pad)]
    # Warnings that differ only in their figures are one.
    doubts = {re.sub(r"[\d.,]+", "", text): text for run in runs[-_MOST_CASES:] for text in run.warnings}
    if doubts and len(lines) + 2 < pad.height:
        lead = [span("! ", ink.warn)]
        lines += [
            [],
            *(line for text in list(doubts.values())[:5] for line in wrapped(text, pad.width, ink.faint, lead=lead)),
        ]
    note = [span("provisional", ink.warn)] if standing.status != "done" else [span("final", ink.good)]
    if warned := sum(bool(run.warnings) for run in runs):
        note.append(span(f", warnings in {warned} of {len(runs)} runs", ink.faint))
    return PanelContent(f"Against {experiment.baseline}", lines, note)


def interval(it: Comparison, reach: float, width: int) -> str:
    """A ruler of an odd width with no change at its middle, and ratios up to `exp(reach)` at its ends."""
    middle = width // 2

    def at(ratio: float) -> int:
        return max(0, min(width - 1, middle + round(math.log(ratio) / reach * middle)))

    marks = [" "] * width
    marks[middle] = "│"
    if it.low is not None and it.high is not None:
        low, high = at(it.low), at(it.high)
        marks[low : high + 1] = "─" * (high - low + 1)
        marks[middle] = "┼" if low <= middle <= high else "│"
        marks[low], marks[high] = "├", "┤"
    if it.relative is not None:
        marks[at(it.relative)] = "●" if it.low is not None else "○"
    return "".join(marks)


def _tables(standing: ExperimentView, cases: Sequence[str], runs: Sequence[Run], pad: Viewport) -> list[Line]:
    ink, experiment = pad.ink, standing.experiment
    found = {(it.case, it.profile): it for it in standing.comparisons}
    ratios = [ratio for it in found.values() for ratio in (it.relative, it.low, it.high) if ratio]
    reach = max([2 * experiment.margin, *(abs(math.log(it)) for it in ratios)]) * 1.05
    spark, ruler = max(8, min(40, pad.width // 7)), max(11, min(41, pad.width // 5)) | 1
    own = next(it for it in experiment.hosts if it.host == standing.host)
    profiles = [it.name for it in own.profiles] or experiment.profile_names
    sides = defaultdict(list)
    for run in runs:
        sides[run.case, run.profile].append(run)
    rows = []
    for case in cases:
        top = max((rate for name in profiles for rate in standing.rates.get((case, name), ())), default=0)
        for name in profiles:
            active = standing.status == "running" and (name, case) == (
                standing.progress.profile,
                standing.progress.case,
            )
            style = ink.key if active else None
            bars = sparkline(standing.rates.get((case, name), ())[-spark:], top * _HEADROOM)
            row = [
                span(name, style),
                span(bars.ljust(spark) if standing.rates else "", ink.accent if active else ink.faint),
            ]
            row.append(span(_value(sides[case, name], found)))
            row += _judged(found.get((case, name)), name == experiment.baseline, reach, ruler, ink)
            exposes = standing.exposes.get(name)
            rows.append([*row, span(f"exposes {', '.join(exposes)}" if exposes else "", ink.bad)])
    metric, *more = {it.headline for it in runs} or {""}
    columns = (
        Column("", least=16),
        Column("by second", spare=1),
        Column("figure" if more or len(metric) > pad.width // 6 else metric, spare=3, right=True),
        Column("", right=True),
        Column("interval", spare=4),
        Column("worse".ljust(ruler - 6) + "better" if ruler > 11 else "", spare=2),
        Column(""),
        Column("", least=16, spare=5 if pad.width > 100 else 3),
    )
    head, body = table(columns, rows, pad.width, ink.faint)
    lines = [head] if pad.height > len(profiles) + 3 and runs else []
    for at, case in enumerate(cases):
        lines += [[span(case, ink.bold)]] if len(cases) > 1 else []
        lines += body[at * len(profiles) : (at + 1) * len(profiles)]
    return lines


def _value(runs: Sequence[Run], found: dict[tuple[str, str], Comparison]) -> str:
    """Of the rounds that the ratio rests on, so that the figures beside it agree with it."""
    if not runs:
        return ""
    case, profile = runs[0].case, runs[0].profile
    if it := found.get((case, profile)):
        return format_number(it.value)
    against = [it.baseline_value for it in found.values() if (it.case, it.baseline) == (case, profile)]
    values = against[:1] or [it.metrics[it.headline].value for it in runs if it.headline in it.metrics]
    return format_number(sum(values) / len(values)) if values else ""


def _judged(it: Comparison | None, is_baseline: bool, reach: float, ruler: int, ink: Palette) -> list[Segment]:
    if not it or it.relative is None:
        word = "baseline" if is_baseline else it.verdict if it else ""
        return [span(""), span(""), span("│".center(ruler), ink.frame), span(word, ink.faint)]
    styles: dict[str, Style] = {"slower": ink.bad, "faster": ink.good, "negligible": ink.accent}
    style = styles.get(it.verdict, ink.warn)
    ends = "" if it.low is None or it.high is None else f"{it.low * 100:.1f} to {it.high * 100:.1f}"
    drawn = interval(it, reach, ruler)
    return [span(f"{it.relative:.1%}", ink.bold), span(ends, ink.faint), span(drawn, style), span(it.verdict, style)]


def _by_round(standing: ExperimentView, runs: Sequence[Run], pad: Viewport) -> list[Line]:
    values = {(it.profile, it.round): it.metrics[it.headline].value for it in runs if it.headline in it.metrics}
    rounds = sorted({it.round for it in runs if it.round})[-max(1, (pad.width - 20) // 10) :]
    rows = [
        [span(name), *(span(format_number(values[name, it]) if (name, it) in values else "-") for it in rounds)]
        for name in standing.experiment.profile_names
    ]
    columns = [Column("round", least=12), *(Column(str(it), right=True) for it in rounds)]
    head, body = table(columns, rows, pad.width, pad.ink.faint)
    return [head, *body] if rounds else []


def _welcome(scene: Snapshot, pad: Viewport) -> PanelContent:
    ink = pad.ink
    where = "" if scene.host.name == "local" else f" -H {scene.host.name}"
    steps = {
        "n": "then r runs `quick`: pgbench with and without extra hardening, in about 90 s, with no root and "
        f"no reboot. In a shell: labctl run quick{where}",
        "a": "adds a server that you can reach over SSH",
        "t": "shows the mitigations that can be switched on this host",
    }
    gap: list[Line] = [[]] if pad.height > 9 else []
    lines = gap + wrapped(f"Nothing has been measured on {scene.host.name} yet.", pad.width, ink.bold)
    for key, text in steps.items():
        lines += gap + wrapped(text, min(pad.width, 100), lead=[span(f"{key}  ", ink.key)])
    return PanelContent("What do the mitigations cost?", lines)
