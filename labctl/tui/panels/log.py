"""What has happened on the selected host, and each command that was sent to it."""

import time
from functools import lru_cache

from labctl.model.experiment import LogLine
from labctl.tui.state.snapshot import Snapshot
from labctl.tui.text import Line, PanelContent, Viewport, matches, span, wrapped
from labctl.tui.theme import Palette

_MOST_CHARACTERS = 2000


def draw(scene: Snapshot, pad: Viewport) -> PanelContent:
    """A command is cut to one line, unless a filter has picked it."""
    entries = [it for it in scene.log if it.kind != "command"] if pad.flipped else scene.log
    if pad.filter:
        entries = [it for it in entries if matches(pad.filter, it.kind, it.text)]
    lines = [line for it in entries for line in _lines(it, scene.host.name, pad.width, pad.ink, bool(pad.filter))]
    note = [span("events only" if pad.flipped else "events and commands", pad.ink.faint)]
    return PanelContent("Log", lines, note, tail=True)


@lru_cache(maxsize=1024)
def _lines(entry: LogLine, host: str, width: int, ink: Palette, whole: bool) -> list[Line]:
    lead = [span(time.strftime("%H:%M:%S ", time.localtime(entry.time)), ink.faint)]
    lead += [span(f"{entry.host} ", ink.faint)] if entry.host != host else []
    text = entry.text[:_MOST_CHARACTERS]
    if entry.kind == "command":
        text = "$ " + " ".join(text.split())
        return wrapped(text, width, ink.faint, lead=lead) if whole else [[*lead, span(text[:width], ink.faint)]]
    style = {"warning": ink.warn, "result": ink.good}.get(entry.kind)
    return wrapped(f"! {text}" if entry.kind == "warning" else text, width, style, lead=lead)
