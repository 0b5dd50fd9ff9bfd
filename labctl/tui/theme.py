"""The colours and glyphs to draw with. Whatever a colour says, a word or a shape says too."""

from dataclasses import dataclass
from functools import cache

from rich.style import Style

# All are among the 256 colours of xterm, so that tmux and old terminals show the same as new ones.
COLOURS = {
    "dark": {
        "paper": "#121212",
        "raised": "#303030",
        "text": "#dadada",
        "faint": "#8a8a8a",
        "frame": "#585858",
        "accent": "#5fafff",
        "good": "#5fd787",
        "warn": "#ffd75f",
        "hot": "#ffaf5f",
        "bad": "#ff5f5f",
        "other": "#d787ff",
    },
    "light": {
        "paper": "#ffffff",
        "raised": "#e4e4e4",
        "text": "#262626",
        "faint": "#6c6c6c",
        "frame": "#a8a8a8",
        "accent": "#005fd7",
        "good": "#00875f",
        "warn": "#af8700",
        "hot": "#d75f00",
        "bad": "#d70000",
        "other": "#8700d7",
    },
}


@dataclass(frozen=True, eq=False)
class Palette:
    braille: bool
    colour: bool
    base: Style
    bold: Style
    faint: Style
    frame: Style
    accent: Style
    key: Style
    good: Style
    warn: Style
    hot: Style
    bad: Style
    other: Style
    cursor: Style
    banner: Style

    def heat(self, percent: float) -> Style:
        if percent < 50:
            return self.frame if percent < 5 else self.good
        return self.warn if percent < 75 else self.hot if percent < 90 else self.bad


@cache
def palette_for(*, light: bool = False, braille: bool = True, colour: bool = True) -> Palette:
    colours = COLOURS["light" if light else "dark"] if colour else {}

    def style(name: str, **more: bool) -> Style:
        return Style(color=colours.get(name), **more)  # type: ignore[arg-type]

    return Palette(
        braille=braille,
        colour=colour,
        base=Style(color=colours.get("text"), bgcolor=colours.get("paper")),
        bold=style("text", bold=True),
        faint=style("faint") if colour else Style(dim=True),
        frame=style("frame"),
        accent=style("accent"),
        key=style("accent", bold=True),
        good=style("good"),
        warn=style("warn"),
        hot=style("hot"),
        bad=style("bad", bold=True),
        other=style("other"),
        cursor=Style(bgcolor=colours["raised"]) if colour else Style(reverse=True),
        banner=style("bad", bold=True, reverse=True),
    )
