"""The Load Profile of Oracle's AWR and Statspack reports, as text or HTML. Each Load Profile in a file is a run."""

import html
import re
from collections.abc import Mapping

from labctl.errors import InputError
from labctl.importers.numbers import NumberCell, decimal_sign, read_number
from labctl.importers.pasted import plain_text
from labctl.importers.records import UNKNOWN_HOST, ImportedRun, ImportOptions, ParsedFile
from labctl.model.results import Better, Metric, Run

_HEADLINE = "logical_reads_per_s"
_METRICS: dict[str, Better] = {_HEADLINE: "higher", "physical_reads_per_s": "lower", "executes_per_s": "higher"}

_TITLE = re.compile(r"(?i)\s*load profile\b")
# The label of a row, in a group with the name of its value, and then the column "Per Second".
_ROW = re.compile(
    r"(?i)\s*(?:"
    r"(?P<logical_reads_per_s>logical reads?(?: \(blocks\))?)|"
    r"(?P<physical_reads_per_s>physical reads?(?: \(blocks\))?)|"
    r"(?P<executes_per_s>executes(?: \(sql\))?)|"
    r"(?P<db_time>db time ?\(s\))"
    r")\s*:\s*(\S+)"
)
_MAX_PROFILE_LINES = 60
"""How far below its title a Load Profile can reach. Later parts of a report repeat some of its labels."""


def detect(text: str) -> bool:
    """Return True if the text has a Load Profile with logical reads."""
    text = plain_text(text)
    return bool(re.search(r"(?i)load profile", text) and re.search(r"(?i)logical reads?[^:\n]{0,12}:", text))


def read(text: str, source: str, options: ImportOptions) -> ParsedFile:
    """Return a run for each Load Profile."""
    load_profiles = _load_profiles(plain_text(text), source)
    # Oracle prints every value with a decimal place, which shows the decimal sign.
    all_cells = (cell for cells in load_profiles for cell in cells.values())
    decimal = options.decimal or decimal_sign(all_cells, point_is_usual=False)
    runs = []
    for cells in load_profiles:
        values = {name: read_number(cell, decimal) for name, cell in cells.items()}
        runs.append(ImportedRun(_run(values, options)))
    return ParsedFile(runs)


def _run(values: Mapping[str, float], options: ImportOptions) -> Run:
    case, params = "awr", {}
    if "db_time" in values:
        # Each session that never waits adds one second of DB time every second.
        sessions = max(1, round(values["db_time"]))
        case, params = f"awr sessions={sessions}", {"sessions": sessions}
    return Run(
        host=options.host or UNKNOWN_HOST,
        case=options.case or case,
        profile="",
        round=None,
        metrics={name: Metric(values[name], better) for name, better in _METRICS.items() if name in values},
        headline=_HEADLINE,
        params=params,
    )


def _load_profiles(text: str, source: str) -> list[dict[str, NumberCell]]:
    """Return the values for each second in each Load Profile, by the names of the groups in `_ROW`."""
    is_html = bool(re.search(r"(?i)<(html|table)\b", text))
    if is_html:
        text = _html_to_text(text)
    load_profiles: list[dict[str, NumberCell]] = []
    end = 0
    for number, line in enumerate(text.split("\n"), 1):
        if _TITLE.match(line):
            load_profiles.append({})
            end = number + _MAX_PROFILE_LINES
        elif number < end and (row := _ROW.match(line[:500])):
            name = next(name for name, label in row.groupdict().items() if label)
            where = source if is_html else f"{source}, line {number}"
            load_profiles[-1].setdefault(name, NumberCell(where, row.groups()[-1]))
    load_profiles = [cells for cells in load_profiles if cells]
    if not load_profiles or any(_HEADLINE not in cells for cells in load_profiles):
        raise InputError(f"{source}: a Load Profile lacks its row of logical reads; copy the whole block")
    return load_profiles


def _html_to_text(markup: str) -> str:
    """Remove the tags, and put each table row, paragraph and heading on a line of its own."""
    markup = re.sub(r"(?i)<(?:tr|p|h\d)\b[^<>]*>", "\n", markup.replace("\n", " "))
    return html.unescape(re.sub(r"<[^<>]*>", " ", markup))
