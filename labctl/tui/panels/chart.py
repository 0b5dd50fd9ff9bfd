"""A run's throughput and latency over time, with the baseline behind it. With no run, the host's own load."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from labctl.model.results import Run, Sample
from labctl.tui.panels.host import absent
from labctl.tui.panels.plotting import Point, Series, plot
from labctl.tui.state.snapshot import LOAD_SECONDS, ExperimentView, Snapshot
from labctl.tui.text import Line, PanelContent, Viewport, fit, flowed, span, wrapped
from labctl.units import format_number

Chart = Callable[[Viewport], list[Line]]

_STACKED_HEIGHT = 14
_SIDE_BY_SIDE_WIDTH = 100


def draw(scene: Snapshot, pad: Viewport) -> PanelContent:
    standing = scene.standing
    if not standing or (not standing.curve and scene.host.loads):
        return _host_load(scene, pad)
    run, ink = standing.run, pad.ink
    if not run or not standing.curve:
        return PanelContent("Throughput", wrapped("This run has no figures by the second.", pad.width, ink.faint))
    charts = [lambda pad: _throughput(standing, pad)]
    if any(it.latency_us is not None for it in standing.curve):
        charts.append(lambda pad: _latency(standing, pad))
    note = [span(run.profile, ink.key), span(f", round {run.round}" if run.round else "", ink.faint)]
    if run.status != "ok" and run.id != standing.progress.run and run.ended:
        note.append(span(f", {run.status}", ink.bad))
    return PanelContent(run.case, _arranged(charts[::-1] if pad.flipped else charts, pad), note)


def format_latency(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{format_number(microseconds)} µs"
    return f"{format_number(microseconds / 1e3)} ms" if microseconds < 1e6 else f"{format_number(microseconds / 1e6)} s"


def _arranged(charts: Sequence[Chart], pad: Viewport) -> list[Line]:
    first, *second = charts
    if second and pad.height >= _STACKED_HEIGHT:
        lower = max(5, pad.height * 2 // 5)
        return first(replace(pad, height=pad.height - lower)) + second[0](replace(pad, height=lower))
    if second and pad.width >= _SIDE_BY_SIDE_WIDTH:
        half = replace(pad, width=pad.width // 2 - 1)
        return [fit(left, half.width + 2) + right for left, right in zip(first(half), second[0](half), strict=False)]
    if second and pad.height >= 11:
        return first(replace(pad, height=pad.height - 4)) + second[0](replace(pad, height=4))
    # The other chart's first line holds its present figures.
    others = [it(replace(pad, height=1))[0] for it in second]
    return first(replace(pad, height=pad.height - len(others))) + others


def _throughput(standing: ExperimentView, pad: Viewport) -> list[Line]:
    ink, run = pad.ink, standing.run
    assert run
    figure = [span(f"{format_number(_figure(run, standing.curve, lambda it: it.rate) or 0)} {standing.unit}", ink.key)]
    series = [
        Series(_points(standing.behind_curve, lambda it: it.rate), ink.faint, behind=True),
        Series(_points(standing.curve, lambda it: it.rate), ink.accent),
    ]
    return _chart(standing, [figure, *_legend(standing, pad)], series, _short_number, pad)


def _latency(standing: ExperimentView, pad: Viewport) -> list[Line]:
    ink, run, curve = pad.ink, standing.run, standing.curve
    assert run
    mean, p99 = _figure(run, curve, lambda it: it.latency_us), curve[-1].p99_us
    captions = [[span(f"latency {'-' if mean is None else format_latency(mean)}", ink.other + ink.key.without_color)]]
    if p99 is not None:
        captions.append([span(f"p99 {format_latency(p99)}{' at the end' if run.ended else ''}", ink.hot)])
    series = [
        Series(_points(standing.behind_curve, lambda it: it.latency_us), ink.faint, behind=True),
        Series(_points(curve if p99 is not None else (), lambda it: it.p99_us), ink.hot),
        Series(_points(curve, lambda it: it.latency_us), ink.other),
    ]
    return _chart(standing, captions, series, lambda value: format_latency(value).replace(" ", ""), pad)


def _points(curve: Sequence[Sample], value: Callable[[Sample], float | None]) -> list[Point]:
    """A sample stands for the time before it, so the first reaches back to the start."""
    return [*((0, value(it)) for it in curve[:1]), *((it.elapsed_s, value(it)) for it in curve)]


def _figure(run: Run, curve: Sequence[Sample], value: Callable[[Sample], float | None]) -> float | None:
    """The last second of a run under way; the mean second of a finished one."""
    samples = [it for it in curve if not it.warmup] if run.ended else curve[-1:]
    values = [found for it in samples if (found := value(it)) is not None]
    return sum(values) / len(values) if values else None


def _legend(standing: ExperimentView, pad: Viewport) -> list[Line]:
    behind = standing.behind
    if not behind or not standing.behind_curve:
        return []
    mark = "──" if pad.ink.colour else "··"
    whole = f"{behind.profile}, round {behind.round}"
    short = f"round {behind.round}" if standing.run and standing.run.profile == behind.profile else behind.profile
    return [[span(f"{mark} {whole if pad.width > 50 else short}", pad.ink.faint)]]


def _chart(
    standing: ExperimentView,
    captions: Sequence[Line],
    series: list[Series],
    label: Callable[[float], str],
    pad: Viewport,
) -> list[Line]:
    run, curves = standing.run, [it for it in (standing.curve, standing.behind_curve) if it]
    assert run
    length_s = max(it[-1].elapsed_s for it in curves)
    warmup_s = max((it.elapsed_s for it in standing.curve if it.warmup), default=0)
    if not run.ended:
        planned = float(run.params.get("warmup") or 0)
        length_s = max(length_s, planned + float(run.params.get("duration") or 0))
        warmup_s = max(warmup_s, planned) if standing.curve[-1].warmup else warmup_s
    drawn = plot(
        [it for it in series if it.points], replace(pad, height=pad.height - 1), length_s, label, warmup_s=warmup_s
    )
    return [fit(flowed(captions, pad.width)[0], pad.width), *drawn]


def _short_number(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def _host_load(scene: Snapshot, pad: Viewport) -> PanelContent:
    loads, ink = scene.host.loads, pad.ink
    if not loads:
        return PanelContent("Load", absent(scene.host, pad))
    xs = [LOAD_SECONDS - (loads[-1].time - it.time) for it in loads]
    ends = ("2m ago", "now")

    def cpu(pad: Viewport) -> list[Line]:
        caption = [
            span(f"busy {loads[-1].busy:.0f}%", ink.key),
            span(f"  in the kernel {loads[-1].kernel:.0f}%", ink.hot),
        ]
        series = [
            Series(list(zip(xs, (it.kernel for it in loads), strict=True)), ink.hot, behind=True),
            Series(list(zip(xs, (it.busy for it in loads), strict=True)), ink.accent),
        ]
        room = replace(pad, height=pad.height - 1)
        return [caption, *plot(series, room, LOAD_SECONDS, lambda value: f"{value:.0f}%", top=100, ends=ends)]

    def switches(pad: Viewport) -> list[Line]:
        caption = [span(f"{format_number(round(loads[-1].context_switches_per_s))} context switches/s", ink.other)]
        series = [Series(list(zip(xs, (it.context_switches_per_s for it in loads), strict=True)), ink.other)]
        return [caption, *plot(series, replace(pad, height=pad.height - 1), LOAD_SECONDS, _short_number, ends=ends)]

    charts = [switches, cpu] if pad.flipped else [cpu, switches]
    return PanelContent("Load", _arranged(charts, pad), [span(scene.host.name, ink.faint)])
