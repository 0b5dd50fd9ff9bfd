"""The `chart` panel: a run's throughput and latency over time or, without a run, the host's own load."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rich.style import Style

from labctl.analysis import stats
from labctl.model.results import Run, Sample
from labctl.tui.content import PanelContent, Viewport
from labctl.tui.panels.host import no_data_lines
from labctl.tui.panels.plotting import Point, Series, plot
from labctl.tui.state.snapshot import LOAD_HISTORY_S, ExperimentView, HostView, Load, Snapshot
from labctl.tui.text import Line, fit, flow, span, wrap
from labctl.units import format_number

DrawChart = Callable[[Viewport], list[Line]]
"""Returns a caption with the present values, and a plot below it."""

_MIN_HEIGHT_TO_STACK = 14
_MIN_HEIGHT_FOR_SMALL_SECOND = 11
_MIN_WIDTH_SIDE_BY_SIDE = 100
_LOAD_TIME_LABELS = ("2m ago", "now")


def draw(snapshot: Snapshot, viewport: Viewport) -> PanelContent:
    """Draw the selected run, with the baseline's run behind it."""
    view, palette = snapshot.experiment_view, viewport.palette
    if not view or (not view.curve and snapshot.host.loads):
        return _draw_host_load(snapshot.host, viewport)
    run = view.run
    if not run or not view.curve:
        return PanelContent("Throughput", wrap("This run has no per-second samples.", viewport.width, palette.faint))
    charts: list[DrawChart] = [partial(_throughput_chart, view, run)]
    if any(sample.latency_us is not None for sample in view.curve):
        charts.append(partial(_latency_chart, view, run))
    note = [span(run.profile, palette.highlight)]
    if run.round:
        note.append(span(f", round {run.round}", palette.faint))
    if run.status != "ok" and run.id != view.progress.run and run.ended:
        note.append(span(f", {run.status}", palette.bad))
    return PanelContent(run.case, _arrange(charts, viewport), note)


def _arrange(charts: Sequence[DrawChart], viewport: Viewport) -> list[Line]:
    """Fit one or two charts into the viewport: stacked, side by side, or with only the second one's caption."""
    if len(charts) == 1:
        return charts[0](viewport)
    first, second = reversed(charts) if viewport.alternate_view else charts
    if viewport.height >= _MIN_HEIGHT_TO_STACK:
        second_height = viewport.height * 2 // 5
    elif viewport.width >= _MIN_WIDTH_SIDE_BY_SIDE:
        half = replace(viewport, width=viewport.width // 2 - 1)
        return [fit(left, half.width + 2) + right for left, right in zip(first(half), second(half), strict=False)]
    else:
        second_height = 4 if viewport.height >= _MIN_HEIGHT_FOR_SMALL_SECOND else 1
    upper = first(replace(viewport, height=viewport.height - second_height))
    return upper + second(replace(viewport, height=second_height))


def _throughput_chart(view: ExperimentView, run: Run, viewport: Viewport) -> list[Line]:
    palette = viewport.palette
    rate = _caption_value(run, view.curve, lambda sample: sample.rate) or 0
    captions = [[span(f"{format_number(rate)} {view.unit}", palette.highlight)]]
    if view.baseline_run and view.baseline_curve:
        captions.append(_baseline_legend(run, view.baseline_run, viewport))
    series = [
        Series(_points(view.baseline_curve, lambda sample: sample.rate), palette.faint, in_background=True),
        Series(_points(view.curve, lambda sample: sample.rate), palette.accent),
    ]
    return _run_chart(view, run, captions, series, _format_tick, viewport)


def _latency_chart(view: ExperimentView, run: Run, viewport: Viewport) -> list[Line]:
    palette = viewport.palette
    latency = _caption_value(run, view.curve, lambda sample: sample.latency_us)
    latency_text = "-" if latency is None else _format_latency(latency)
    captions = [[span(f"latency {latency_text}", palette.secondary + Style(bold=True))]]
    series = [Series(_points(view.baseline_curve, lambda sample: sample.latency_us), palette.faint, in_background=True)]
    if (p99 := view.curve[-1].p99_us) is not None:
        when = " at the end" if run.ended else ""
        captions.append([span(f"p99 {_format_latency(p99)}{when}", palette.hot)])
        series.append(Series(_points(view.curve, lambda sample: sample.p99_us), palette.hot))
    series.append(Series(_points(view.curve, lambda sample: sample.latency_us), palette.secondary))
    return _run_chart(view, run, captions, series, lambda value: _format_latency(value).replace(" ", ""), viewport)


def _run_chart(
    view: ExperimentView,
    run: Run,
    captions: Sequence[Line],
    series: Sequence[Series],
    format_tick: Callable[[float], str],
    viewport: Viewport,
) -> list[Line]:
    """Return the captions that fit on one line, and a plot whose time axis covers the run's planned length."""
    length_s = max(curve[-1].elapsed_s for curve in (view.curve, view.baseline_curve) if curve)
    warmup_s = max((sample.elapsed_s for sample in view.curve if sample.warmup), default=0)
    if not run.ended:
        planned_warmup_s = float(run.params.get("warmup") or 0)
        length_s = max(length_s, planned_warmup_s + float(run.params.get("duration") or 0))
        if view.curve[-1].warmup:
            warmup_s = max(warmup_s, planned_warmup_s)
    with_points = [one for one in series if one.points]
    lines = plot(with_points, _below_caption(viewport), length_s, format_tick, warmup_s=warmup_s)
    return [fit(flow(captions, viewport.width)[0], viewport.width), *lines]


def _points(curve: Sequence[Sample], value_of: Callable[[Sample], float | None]) -> list[Point]:
    """Return a curve's points. A sample covers the time before it, so the first one is extended back to zero."""
    if not curve:
        return []
    return [(0, value_of(curve[0])), *((sample.elapsed_s, value_of(sample)) for sample in curve)]


def _caption_value(run: Run, curve: Sequence[Sample], value_of: Callable[[Sample], float | None]) -> float | None:
    """Return the latest sample of a run in progress, or the mean of a finished run's measured samples."""
    samples = [sample for sample in curve if not sample.warmup] if run.ended else curve[-1:]
    values = [value for sample in samples if (value := value_of(sample)) is not None]
    return stats.mean(values) if values else None


def _baseline_legend(run: Run, baseline_run: Run, viewport: Viewport) -> Line:
    """Name the curve in the background. A narrow legend has only what tells it from the one in front."""
    if viewport.width > 50:
        text = f"{baseline_run.profile}, round {baseline_run.round}"
    elif run.profile == baseline_run.profile:
        text = f"round {baseline_run.round}"
    else:
        text = baseline_run.profile
    mark = "──" if viewport.palette.colour else "··"
    return [span(f"{mark} {text}", viewport.palette.faint)]


def _draw_host_load(host: HostView, viewport: Viewport) -> PanelContent:
    if not host.loads:
        return PanelContent("Load", no_data_lines(host, viewport))
    charts = [partial(_cpu_chart, host.loads), partial(_context_switch_chart, host.loads)]
    return PanelContent("Load", _arrange(charts, viewport), [span(host.name, viewport.palette.faint)])


def _cpu_chart(loads: Sequence[Load], viewport: Viewport) -> list[Line]:
    palette = viewport.palette
    caption = [
        span(f"busy {loads[-1].busy:.0f}%", palette.highlight),
        span(f"  in the kernel {loads[-1].kernel:.0f}%", palette.hot),
    ]
    series = [
        Series(_load_points(loads, lambda load: load.kernel), palette.hot, in_background=True),
        Series(_load_points(loads, lambda load: load.busy), palette.accent),
    ]
    room = _below_caption(viewport)
    return [caption, *plot(series, room, LOAD_HISTORY_S, "{:.0f}%".format, top=100, time_labels=_LOAD_TIME_LABELS)]


def _context_switch_chart(loads: Sequence[Load], viewport: Viewport) -> list[Line]:
    style = viewport.palette.secondary
    caption = [span(f"{format_number(round(loads[-1].context_switches_per_s))} context switches/s", style)]
    series = [Series(_load_points(loads, lambda load: load.context_switches_per_s), style)]
    room = _below_caption(viewport)
    return [caption, *plot(series, room, LOAD_HISTORY_S, _format_tick, time_labels=_LOAD_TIME_LABELS)]


def _load_points(loads: Sequence[Load], value_of: Callable[[Load], float]) -> list[Point]:
    """Return the points of a load, with the latest at the right end of the time axis."""
    start = loads[-1].time - LOAD_HISTORY_S
    return [(min(LOAD_HISTORY_S, load.time - start), value_of(load)) for load in loads]


def _below_caption(viewport: Viewport) -> Viewport:
    return replace(viewport, height=viewport.height - 1)


def _format_latency(microseconds: float) -> str:
    if microseconds < 1e3:
        return f"{format_number(microseconds)} µs"
    if microseconds < 1e6:
        return f"{format_number(microseconds / 1e3)} ms"
    return f"{format_number(microseconds / 1e6)} s"


def _format_tick(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"
