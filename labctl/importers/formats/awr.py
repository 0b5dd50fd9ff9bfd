"""The Load Profile of Oracle's AWR and Statspack reports, as text or HTML. Each one in a file is a run."""

import html
import re

from labctl.errors import InputError
from labctl.importers.numbers import NumberCell, decimal_sign, read_number
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Better, Metric, Run

_HEADLINE = "logical_reads_per_s"
_DB_TIME = "db_time_s_per_s"
_LABELS: dict[str, tuple[str, Better]] = {
    r"logical reads?(?: \(blocks\))?": (_HEADLINE, "higher"),
    r"physical reads?(?: \(blocks\))?": ("physical_reads_per_s", "lower"),
    r"executes(?: \(sql\))?": ("executes_per_s", "higher"),
    r"db time ?\(s\)": (_DB_TIME, "lower"),
}
_TITLE = re.compile(r"(?i)\s*load profile\b")
_ROW = re.compile(rf"(?i)\s*(?:{'|'.join(f'({it})' for it in _LABELS)})\s*:\s*(\S+)")
_MOST_LINES = 60
"""Of one Load Profile. Later parts of a report repeat some of its labels."""


def is_awr(text: str) -> bool:
    return bool(re.search(r"(?i)load profile", text) and re.search(r"(?i)logical reads?[^:\n]{0,12}:", text))


def read_awr(text: str, source: str, choices: ImportOptions) -> ParsedFile:
    blocks = _blocks(text, source)
    # Oracle always prints a decimal, so its sign can be told.
    decimal = choices.decimal or decimal_sign((it for block in blocks for it in block.values()), point_is_usual=False)
    directions = dict(_LABELS.values())
    entries = []
    for block in blocks:
        values = {name: read_number(it, decimal) for name, it in block.items()}
        # Sessions that never wait add a second of DB time each, every second.
        sessions = max(1, round(values.pop(_DB_TIME))) if _DB_TIME in values else None
        run = Run(
            choices.host or UNKNOWN_HOST,
            choices.case or (f"awr sessions={sessions}" if sessions else "awr"),
            profile="",
            round=None,
            metrics={name: Metric(values[name], better) for name, better in directions.items() if name in values},
            headline=_HEADLINE,
            params={"sessions": sessions} if sessions else {},
        )
        entries.append(ImportedRun(run))
    return ParsedFile(entries)


def _blocks(text: str, source: str) -> list[dict[str, NumberCell]]:
    """The first figure of each known row, which is the one for a second."""
    is_html = bool(re.search(r"(?i)<(html|table)\b", text))
    if is_html:
        text = re.sub(r"(?i)<(?:tr|p|h\d)\b[^<>]*>", "\n", text.replace("\n", " "))
        text = html.unescape(re.sub(r"<[^<>]*>", " ", text))
    names = [name for name, _ in _LABELS.values()]
    blocks: list[dict[str, NumberCell]] = []
    title = -_MOST_LINES
    for number, line in enumerate(text.split("\n"), 1):
        if _TITLE.match(line):
            title = number
            blocks.append({})
        elif number - title < _MOST_LINES and (match := _ROW.match(line[:500])):
            *labels, figure = match.groups()
            name = next(name for name, label in zip(names, labels, strict=True) if label)
            blocks[-1].setdefault(name, NumberCell(source if is_html else f"{source}, line {number}", figure))
    blocks = [it for it in blocks if it]
    if not blocks or any(_HEADLINE not in it for it in blocks):
        raise InputError(f"{source}: a Load Profile lacks its row of logical reads; copy the whole block")
    return blocks
