"""Layouts: panels named in a grid, as CSS areas are, and where that puts them on a screen."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from labctl import paths
from labctl.errors import InputError
from labctl.files import fold_keys, read_toml
from labctl.text import suggestion

PANELS = ("fleet", "host", "flags", "vulnerabilities", "cores", "chart", "compare", "log")
_KEYS = ("description", "grid", "columns", "rows")
_MOST_TRACKS = 12
_GAP = "."

Track = float | Literal["auto"]
"""A share of the room, or as high as its panels need."""
Place = tuple[int, int, int, int]
"""Left, top, width and height."""


@dataclass(frozen=True)
class Layout:
    name: str
    areas: Mapping[str, Place]
    """In cells of the grid."""
    columns: tuple[Track, ...]
    rows: tuple[Track, ...]
    description: str = ""

    def place(self, width: int, height: int, wanted: Mapping[str, int]) -> dict[str, Place]:
        """In characters. `wanted` has the heights for `auto` rows, which leave most of the screen to the others."""
        fixed, most = {}, max(height // 3, min(8, height // 2))
        for row in (at for at, it in enumerate(self.rows) if it == "auto"):
            inside = [wanted.get(name, 3) for name, (_, top, _, high) in self.areas.items() if (top, high) == (row, 1)]
            fixed[row] = min(max(inside, default=3), max(3, most // self.rows.count("auto")))
        xs, ys = _edges(self.columns, width, {}), _edges(self.rows, height, fixed)
        return {
            name: (xs[x], ys[y], xs[x + wide] - xs[x], ys[y + high] - ys[y])
            for name, (x, y, wide, high) in self.areas.items()
        }

    def fits(self, width: int, height: int) -> bool:
        """Whether each panel gets two lines inside its frame, and room for a few words."""
        return all(wide >= 24 and high >= 4 for *_, wide, high in self.place(width, height, {"fleet": 4}).values())


def grid(*lines: str, columns: Sequence[Track] = (), rows: Sequence[Track] = (), name: str = "") -> Layout:
    """Raises ValueError for a grid that is ragged, or in which a name doesn't fill a rectangle."""
    cells = [line.split() for line in lines]
    for number, row in enumerate(cells, 1):
        if len(row) != len(cells[0]):
            raise ValueError(
                f"row {number} has {len(row)} names and row 1 has {len(cells[0])}; repeat a name to widen it"
            )
    areas = {}
    for area in dict.fromkeys(it for row in cells for it in row if it != _GAP):
        xs, ys = zip(*((x, y) for y, row in enumerate(cells) for x, it in enumerate(row) if it == area), strict=True)
        areas[area] = (min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)
        if len(xs) != areas[area][2] * areas[area][3]:
            raise ValueError(f"{area!r} must fill one rectangle")
    return Layout(name, areas, tuple(columns or [1] * len(cells[0])), tuple(rows or [1] * len(cells)))


def load_layout(name: str) -> Layout:
    """By name or path. Raises InputError with the file and the key."""
    known = paths.named_files("layouts")
    path = known.get(name) or known.get(name.strip().lower()) or paths.expanded(name)
    if path not in known.values() and "/" not in name and path.suffix.lower() != ".toml":
        raise InputError(f"there is no layout {name!r}; {suggestion(name, known)}")
    return read_layout(path)


def read_layout(path: Path) -> Layout:
    data = fold_keys(read_toml(path), str(path))
    key = ""
    try:
        for key in data:
            if key not in _KEYS:
                raise ValueError(f"unknown key; {suggestion(key, _KEYS)}")
        key = "grid"
        plain = grid(*_rows_of_names(data.get(key)))
        key = "columns"
        columns = _tracks(data.get(key), plain.columns, auto=False)
        key = "rows"
        rows = _tracks(data.get(key), plain.rows, auto=True)
    except ValueError as error:
        raise InputError(f"{path}: {key}: {error}") from error
    return Layout(path.stem, plain.areas, columns, rows, str(data.get("description", "")).strip())


def _rows_of_names(value: object) -> list[str]:
    lines = value.strip().splitlines() if isinstance(value, str) else value
    if not isinstance(lines, list) or not all(isinstance(it, str) for it in lines):
        raise ValueError('give a list of rows, such as ["host chart", "log log"]')
    lines = [it.lower().replace(",", " ") for it in lines]
    names = {name for it in lines for name in it.split()} - {_GAP}
    for name in sorted(names - set(PANELS)):
        raise ValueError(f"there is no panel {name!r}; {suggestion(name, PANELS)}")
    if not names:
        raise ValueError(f"it names no panel; choose from {', '.join(PANELS)}")
    if max(len(lines), len(lines[0].split())) > _MOST_TRACKS:
        raise ValueError(f"it may have at most {_MOST_TRACKS} rows and {_MOST_TRACKS} columns")
    return lines


def _tracks(value: object, even: tuple[Track, ...], *, auto: bool) -> tuple[Track, ...]:
    if value is None:
        return even
    if not isinstance(value, list) or len(value) != len(even):
        raise ValueError(f"give a list of {len(even)}, as the grid has")
    tracks: list[Track] = []
    for it in value:
        text = str(it).strip().lower()
        if text == "auto" and auto:
            tracks.append("auto")
        elif text.replace(".", "", 1).isdecimal() and 0 < float(text) <= 1000:
            tracks.append(float(text))
        else:
            raise ValueError(f"""{it!r} is not a share from above 0 to 1000{' or "auto"' if auto else ""}""")
    if all(it == "auto" for it in tracks):
        raise ValueError("at least one must be a share, to take up the rest")
    return tuple(tracks)


def _edges(tracks: Sequence[Track], room: int, fixed: Mapping[int, int]) -> list[int]:
    total = sum(it for it in tracks if it != "auto")
    spare = max(0, room - sum(fixed.values()))
    sizes = [fixed.get(at, 0) if it == "auto" else spare * it / total for at, it in enumerate(tracks)]
    return [min(room, int(edge + 0.5)) for edge in itertools.accumulate(sizes, initial=0.0)]
