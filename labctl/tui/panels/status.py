"""The lines at the top of every screen: the hosts, the experiment's progress, and any banner."""

import time

from rich.segment import Segment

from labctl.analysis.wording import join_names
from labctl.tui.state.snapshot import ExperimentView, HostView, Snapshot
from labctl.tui.text import Line, cell, fit, length, span, wrapped
from labctl.tui.theme import Palette
from labctl.units import format_duration

_MOST_BANNER_LINES = 2


def top_lines(scene: Snapshot, place: str, width: int, ink: Palette, *, progress: bool) -> list[Line]:
    """`place` says where in the TUI the user is."""
    right = [span(f" {place} ", ink.faint)]
    left = [span(" labctl ", ink.key)]
    left += _hosts(scene, width - length(left) - length(right), ink)
    lines = [fit(left, width - length(right)) + right]
    if progress and scene.host.link == "down":
        lines += wrapped(scene.host.error, width, ink.bad, lead=[span(f" {scene.host.name}: ", ink.bad)])[:3]
    if progress and scene.standing:
        lines.append(_progress(scene.standing, scene.now, width, ink))
    for banner in filter(None, [_changed(scene), scene.trouble]):
        texts = [line[0].text for line in wrapped(f"! {banner}", width - 2)]
        texts[_MOST_BANNER_LINES - 1 :] = filter(None, [" ".join(texts[_MOST_BANNER_LINES - 1 :])])
        lines += [[cell(f" {text}", width, ink.banner)] for text in texts]
    return lines


def _changed(scene: Snapshot) -> str:
    if not scene.changed:
        return ""
    name = scene.host.name if scene.host.name in scene.changed else next(iter(scene.changed))
    others = [it for it in scene.changed if it != name]
    return scene.changed[name] + (f". Also changed: {join_names(others, 4)}" if others else "")


def _hosts(scene: Snapshot, width: int, ink: Palette) -> Line:
    """As many as fit, the selected one always."""
    tags = [_tag(it, it.name == scene.host.name, scene.now, ink) for it in scene.hosts]
    at = next((at for at, it in enumerate(scene.hosts) if it.name == scene.host.name), 0)
    sizes = [length(it) for it in tags]
    if sum(sizes) <= width:
        return [part for tag in tags for part in tag]
    first, last, room = 0, at + 1, width - 10
    while first < at and sum(sizes[first:last]) > room:
        first += 1
    while last < len(tags) and sum(sizes[first : last + 1]) <= room:
        last += 1
    return [*(part for tag in tags[first:last] for part in tag), span(f"  +{len(tags) - last + first} more", ink.faint)]


def _tag(host: HostView, selected: bool, now: float, ink: Palette) -> Line:
    age = host.age(now)
    marks = {"live": span("●", ink.good), "measured": span("▶", ink.accent), "recorded": span("■", ink.faint)}
    mark = marks.get(host.link) or (span("○ down", ink.bad) if host.link == "down" else span("○", ink.faint))
    if age is not None:
        mark = span(f"○ {format_duration(age)} ago", ink.bad if host.link == "down" else ink.warn)
    return [span(f" [{host.name}] ", ink.bold) if selected else span(f"  {host.name} ", ink.faint), mark]


def _progress(standing: ExperimentView, now: float, width: int, ink: Palette) -> Line:
    experiment, progress, status = standing.experiment, standing.progress, standing.status
    left = [span(f" #{experiment.id} {experiment.name}", ink.bold)]
    if status != "running":
        styles = {"done": ink.good, "stopped": ink.warn}
        ended = time.strftime("%d %b %H:%M", time.localtime(experiment.ended or experiment.started))
        left += [span(f"  {status}", styles.get(status, ink.bad)), span(f"  {ended}", ink.faint)]
        if standing.run:
            left.append(span(f"  run {standing.runs.index(standing.run) + 1} of {len(standing.runs)}", ink.faint))
        return fit([*left, span(f"  {experiment.note or experiment.description}", ink.faint)], width)
    if progress.round:
        left.append(span(f"  round {progress.round}/{experiment.rounds}"))
    if progress.profile:
        proof = " ✓ verified" if width >= 100 else " ✓"
        left += [span(f"  {progress.profile}", ink.key), span(proof if progress.verified else "", ink.good)]
    left.append(span(f"  {progress.step}"))
    right = [span(f" {format_duration(max(0, progress.ends - now))} left ")] if progress.ends else []
    size = min(60, width - length(left) - length(right) - 2)
    if progress.runs_total and size >= 6:
        done = round(size * progress.runs_done / progress.runs_total)
        right = [Segment("━" * done, ink.accent), Segment("─" * (size - done), ink.frame), *right]
    return fit(left, width - length(right)) + right
